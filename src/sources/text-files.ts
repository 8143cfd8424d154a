/** A model's small files: configs, the tokenizer and the chat template. */

import { anObject } from "../fields.ts";
import type { TextFiles } from "../text/files.ts";
import { invalidFile, refusePlaceholder } from "./invalid-file.ts";
import type { Source } from "./source.ts";

const NUMBER_MARK = "\0number";

/** A file's text with no byte order mark and with plain newlines, or undefined if there is no such file. */
export async function readText(source: Source, path: string): Promise<string | undefined> {
  const bytes = await source.readFile(path);
  if (!bytes) return undefined;
  refusePlaceholder(source, path, bytes);
  try {
    // Python reads CRLF as LF, so a template that was checked out on Windows gives the same prompt.
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replaceAll("\r\n", "\n");
  } catch (cause) {
    throw invalidFile(source, path, "is not UTF-8 text", cause);
  }
}

/** The object in a JSON file, or undefined if there is no such file. */
export async function readJson(source: Source, path: string): Promise<Record<string, unknown> | undefined> {
  const text = await readText(source, path);
  if (text === undefined) return undefined;
  const value = parseJson(source, path, text);
  if (!anObject.accepts(value)) throw invalidFile(source, path, "does not hold a JSON object");
  return value;
}

export function parseJson(source: Source, path: string, text: string): unknown {
  try {
    return parseAsPython(text);
  } catch (cause) {
    throw invalidFile(source, path, `is not valid JSON: ${(cause as Error).message}`, cause);
  }
}

/** Python's json module writes Infinity and NaN, and real configs hold them. */
function parseAsPython(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // The closing quote is optional, or a string that is cut would be scanned again from each of its escaped quotes.
    const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|-?Infinity|NaN/g, (token) =>
      token.startsWith('"') ? token : JSON.stringify({ [NUMBER_MARK]: token }),
    );
    if (marked === text) throw error;
    return JSON.parse(marked, (_, value) => (value?.[NUMBER_MARK] ? Number(value[NUMBER_MARK]) : value));
  }
}

/** Reads each file once, however many parts of a load ask for it. A read that fails is not remembered. */
export function textFilesOf(source: Source): TextFiles {
  function once<Contents>(read: (source: Source, path: string) => Promise<Contents>) {
    const reads = new Map<string, Promise<Contents>>();
    return (path: string) => {
      const reading = reads.get(path) ?? read(source, path);
      reads.set(path, reading);
      reading.catch(() => reads.delete(path));
      return reading;
    };
  }
  return { name: source.name, readJson: once(readJson), readText: once(readText) };
}
