/**
 * A call's arguments, in the model's notation, become JSON while they arrive. One reader serves JSON,
 * Python's literals and Gemma's bare keys, since models mix them. It never closes what the model left open:
 * half a call must not pass for a whole one.
 */
import type { ReplyParts } from "../reply/reader.ts";
import type { Reading, Scanner, Write } from "../reply/scanner.ts";

export const GEMMA_QUOTE = '<|"|>';
const PYTHON_WORDS = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);
/** A key or a value with no quotes. It also ends at the mark of a control token, which is a lone surrogate. */
const WORD = /^[^{}[\](),:="'<\n\p{Surrogate}]*/u;

export interface Output {
  write: Write;
  visible: ReplyParts["visible"];
}

/** Reads one value. Parentheses around all of it hold keyword arguments, and further in, a tuple. */
export function* readValue(scanner: Scanner, output: Output): Reading {
  const { write } = output;
  const closers: string[] = [];
  let comma = "";
  do {
    yield* scanner.skipSpace();
    if (closers.length > 0 && (yield* scanner.take("}", "]", ")"))) {
      // A trailing comma is dropped.
      write(closers.pop() ?? "");
      comma = "";
      continue;
    }
    write(comma);
    comma = "";
    const sign = yield* scanner.take(GEMMA_QUOTE, '"', "'", "{", "[", "(", ":", "=", ",");
    if (sign === ",") comma = sign;
    else if (sign === ":" || sign === "=") write(":");
    else if (sign === "{" || sign === "[" || sign === "(") {
      const isObject = sign === "{" || (sign === "(" && closers.length === 0);
      write(isObject ? "{" : "[");
      closers.push(isObject ? "}" : "]");
    } else if (sign) yield* readString(scanner, sign, output);
    else if (!(yield* readWord(scanner, write))) return;
  } while (closers.length > 0);
}

function* readWord(scanner: Scanner, write: Write): Reading<boolean> {
  const word = (yield* scanner.match(WORD)).trim();
  const next = yield* scanner.peek();
  if (next === ":" || next === "=") write(JSON.stringify(word));
  else write(PYTHON_WORDS.get(word) ?? word);
  return word !== "";
}

function* readString(scanner: Scanner, quote: string, output: Output): Reading {
  const { write } = output;
  // Between Gemma's quotes nothing is escaped.
  const markers = quote === GEMMA_QUOTE ? [quote] : [quote, "\\"];
  write('"');
  for (;;) {
    const marker = yield* scanner.until(markers, inString(output));
    if (marker === undefined) return;
    if (marker === quote) return write('"');
    const escaped = yield* scanner.take(..."\"\\/bfnrtu'x");
    // Python keeps the backslash of an escape that it does not know.
    write(escaped === "'" ? escaped : escaped === "x" ? "\\u00" : `\\${escaped ?? "\\"}`);
  }
}

/** Writes plain text as part of a JSON string. */
export function inString({ write, visible }: Output): Write {
  return (text) => write(JSON.stringify(visible(text)).slice(1, -1));
}

/** Returns undefined if the text is neither JSON nor Python's True, False or None. */
export function parseValue(text: string): unknown {
  try {
    return JSON.parse(PYTHON_WORDS.get(text.trim()) ?? text);
  } catch {
    return undefined;
  }
}
