/** The small files of a transformers folder, made from a GGUF header. */
import type { Json } from "../../fields.ts";
import type { TextFiles } from "../../text/files.ts";

type Contents = Json | readonly unknown[] | string | undefined;

/** Makes each file once, however many parts of a load ask for it. */
export function textFilesFrom(name: string, make: (path: string) => Promise<unknown>): TextFiles {
  const made = new Map<string, Promise<unknown>>();
  function read(path: string) {
    if (!made.has(path)) made.set(path, make(path));
    return made.get(path) as Promise<Contents>;
  }
  return {
    name,
    readJson: (path) => read(path) as Promise<Json | undefined>,
    async readText(path) {
      const contents = await read(path);
      return typeof contents === "object" ? JSON.stringify(contents) : contents;
    },
  };
}
