/** A file on this device that was named or picked by itself. It must be GGUF, whatever else lies beside it. */
import type { ShaderLMError } from "../error.ts";
import { GGUF_FILE, withGguf } from "./gguf-choice.ts";
import type { Source } from "./source.ts";

const MAGIC = "GGUF";

/** `refusal` is thrown if the file is of another kind. */
export function singleFile(folder: Source, path: string, refusal: ShaderLMError): Source {
  const alone: Source = {
    ...folder,
    list: async () => [path],
    listDeep: undefined,
    listSiblings: folder.list,
  };
  if (GGUF_FILE.test(path)) return withGguf(alone, path);

  // Ollama keeps its GGUF files under their hashes, with no extension.
  async function ggufPaths() {
    const length = Math.min(MAGIC.length, (await folder.sizeOf(path)) ?? 0);
    if (new TextDecoder().decode(await folder.readRange(path, 0, length)) === MAGIC) return [path];
    throw refusal;
  }
  return { ...alone, ggufPaths };
}
