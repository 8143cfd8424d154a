/** Presents a source as a folder that transformers saved, whatever its container: safetensors or GGUF. */
import type { Source } from "../sources/source.ts";
import { textFilesOf } from "../sources/text-files.ts";
import { withCatalog } from "./quantized/index.ts";
import { readCheckpoint } from "./safetensors.ts";
import type { ModelFiles } from "./types.ts";

export async function openModelFiles(source: Source): Promise<ModelFiles> {
  const ggufPaths = await source.ggufPaths?.();
  if (ggufPaths) return (await import("./gguf/index.ts")).openGguf(source, ggufPaths);
  // This check comes first: an ONNX folder often lacks config.json too, and that error would mislead.
  const names = await source.list?.();
  if (names?.every((name) => !name.includes(".safetensors")))
    (await import("./other-formats.ts")).refuseOtherFormats(source.name, names);
  return {
    source,
    files: textFilesOf(source),
    readTensors: (config) => withCatalog(config, () => readCheckpoint(source)),
  };
}
