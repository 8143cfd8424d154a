/** Decides whether a folder is read as GGUF. The code that picks the file is fetched only if it is. */
import type { GgufModel } from "./gguf-names.ts";
import type { Source } from "./source.ts";

export const GGUF_FILE = /\.gguf$/i;
const SAFETENSORS_WEIGHTS = /^(adapter_)?model[^/]*\.safetensors$/;

/** `wanted` is a tag or a file's path. Without it, safetensors weights come first. */
export async function chosenGguf(
  folder: Pick<Source, "name" | "list" | "listDeep">,
  wanted?: string,
): Promise<GgufModel | undefined> {
  const has = (pattern: RegExp, paths?: readonly string[]) => paths?.some((path) => pattern.test(path));
  if (!wanted && has(SAFETENSORS_WEIGHTS, await (folder.list ?? folder.listDeep)?.())) return undefined;
  const paths = await folder.listDeep?.();
  // An index may name any shards. Some GGUF repositories keep the index without them.
  const isSharded = paths?.includes("model.safetensors.index.json") && has(/\.safetensors$/, paths);
  if (!wanted && (isSharded || !has(GGUF_FILE, paths))) return undefined;
  return (await import("./gguf-names.ts")).chooseGguf(folder.name, paths, wanted);
}

/** Adds `ggufPaths` to a source. */
export function withGguf<Folder extends Source>(folder: Folder, wanted?: string): Folder {
  async function ggufPaths() {
    const model = await chosenGguf(folder, wanted);
    return model && (await import("./gguf-names.ts")).presentPaths(folder, model);
  }
  return { ...folder, ggufPaths };
}
