/** Presents a GGUF file as a folder that transformers saved. */
import { Fields } from "../../fields.ts";
import type { Source } from "../../sources/source.ts";
import type { ModelFiles, Tensors } from "../types.ts";
import { ARCHITECTURES } from "./architectures/index.ts";
import { checkedCatalog, refuseOtherFiles, refuseOtherTypes } from "./checks.ts";
import { GgufFile } from "./file.ts";
import type { Header } from "./header.ts";
import { withHead } from "./heads.ts";
import { textFilesFrom } from "./made-files.ts";
import { findProjector } from "./projector.ts";
import { readSplits } from "./splits.ts";
import { checkTokenizer, tokenizerFiles } from "./tokenizer.ts";
import { configOf } from "./translation.ts";

/** `paths` is one file, or its splits in order. */
export async function openGguf(source: Source, paths: readonly string[]): Promise<ModelFiles> {
  const header = await readSplits(source, paths);
  const [path = ""] = paths;
  const name = source.name.endsWith(path) ? source.name : `${path} of ${source.name}`;
  refuseOtherFiles(name, new Fields(header.metadata, name), header.tensors);

  let reading: ReturnType<typeof readModel> | undefined;
  const model = () => (reading ??= readModel(source, name, header));
  const tokenizer = new Map(Object.entries(tokenizerFiles(header.metadata)));
  const make = async (path: string) =>
    tokenizer.has(path) ? tokenizer.get(path)?.() : (await model()).files.get(path);
  return {
    source,
    isGguf: true,
    files: textFilesFrom(name, make),
    readTensors: async () => (await model()).tensors,
    projector: await findProjector(source, { name, path, metadata: header.metadata }),
  };
}

async function readModel(source: Source, name: string, header: Header) {
  const metadata = new Fields(header.metadata, name);
  const translate = ARCHITECTURES.get(metadata.text("general.architecture"));
  if (!translate) {
    const reason = `the supported architectures are ${[...ARCHITECTURES.keys()].join(", ")}`;
    throw metadata.unsupported("general.architecture", reason, "unsupported-architecture");
  }
  const file = new GgufFile(name, header);
  refuseOtherTypes(file);
  await file.readSmallTensors(source);
  const { translation, files } = withHead(file, translate(file));
  const config = configOf(file, translation);
  const catalog = await checkedCatalog(file, translation, config.fields);
  checkTokenizer(header.metadata);

  // The checkpoint keeps GGUF's names. What a caller has added to it, such as an adapter's tensors, stays as it is.
  const tensors: Tensors = {
    checkpoint: file.tensors,
    catalogOf: (checkpoint) =>
      new Map([...catalog, ...[...checkpoint].filter(([name]) => !file.tensors.has(name))]),
  };
  return { tensors, files: new Map(Object.entries({ ...files, "config.json": config.values })) };
}
