/** Reads the headers of a GGUF file, or of its splits, as one. */
import { Fields } from "../../fields.ts";
import { invalidFile } from "../../sources/invalid-file.ts";
import type { Source } from "../../sources/source.ts";
import type { StoredTensor } from "../types.ts";
import { type Header, readHeader } from "./header.ts";

/** The format holds the count in 16 bits. */
const MAX_SPLITS = 2 ** 16;

/** Only the first split has the model's metadata. */
export async function readSplits(source: Source, paths: readonly string[]): Promise<Header> {
  const tensors = new Map<string, StoredTensor>();
  const headers = await Promise.all(paths.map((path) => readHeader(source, path)));
  const [firstPath = ""] = paths;
  const metadata = headers[0]?.metadata ?? {};

  for (const [index, header] of headers.entries()) {
    const path = paths[index] as string;
    const fields = new Fields(header.metadata, `${path} of ${source.name}`, "invalid-file");
    const split = fields.withDefaults({ "split.count": 1, "split.no": 0 });
    // A file that llama-gguf-split has merged keeps the key, with a count of zero.
    const count = split.count("split.count", MAX_SPLITS, 0) || 1;
    const number = split.count("split.no", MAX_SPLITS, 0);
    if (count !== paths.length || number !== index) {
      const problem = `is split ${number + 1} of ${count}, but was given as file ${index + 1} of ${paths.length}`;
      throw invalidFile(source, path, `${problem}. All the splits are needed, under their original names`);
    }
    for (const [name, tensor] of header.tensors) {
      if (tensors.has(name)) throw invalidFile(source, path, `repeats "${name}" from an earlier split`);
      tensors.set(name, tensor);
    }
  }

  const first = new Fields(metadata, `${firstPath} of ${source.name}`, "invalid-file");
  if (paths.length > 1 && !first.is("split.tensors.count", tensors.size))
    throw first.invalid("split.tensors.count", `${tensors.size}, the number of tensors in the splits`);
  return { metadata, tensors };
}
