/** Finds the `mmproj` file, llama.cpp's image encoder, of a GGUF model. It reads names alone until `open` is called. */
import { chooseProjector } from "../../sources/gguf-names.ts";
import type { Source } from "../../sources/source.ts";
import type { Projector } from "../types.ts";
import { type TextModel, typeFor, unsupportedProjector } from "./projector-types.ts";

export async function findProjector(source: Source, model: TextModel): Promise<Projector | undefined> {
  const paths = await (source.listDeep ?? source.listSiblings)?.().catch(() => undefined);
  const path = paths && chooseProjector(paths, model.path);
  if (!path) return undefined;
  const type = typeFor(model.metadata);
  return {
    isSupported: !!type,
    async open() {
      if (type) return (await import("./projector-files.ts")).openProjector(source, { path, type, model });
      const architecture = JSON.stringify(model.metadata["general.architecture"]);
      throw unsupportedProjector(`${path} of ${source.name}`, `for the architecture ${architecture}`);
    },
  };
}
