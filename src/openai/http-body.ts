/** Reads a JSON body, and refuses one that is over its limits before parsing it. */
import { ShaderLMError } from "../error.ts";

/** More than a request within the other limits needs. */
const MAX_BODY_NODES = 500_000;
/** Numbers, strings and the like. It holds the longest list of token ids beside all else. */
const MAX_BODY_VALUES = 5_000_000;

export async function readBody(request: Request, maxValues = MAX_BODY_VALUES): Promise<unknown> {
  let excess: string | undefined;
  try {
    const text = await request.text();
    excess = excessOf(text, maxValues);
    if (!excess) return JSON.parse(text);
  } catch (cause) {
    throw new ShaderLMError("invalid-request", `The body must be JSON (${cause}).`, { cause });
  }
  throw new ShaderLMError("invalid-request", `The body is over its limit of ${excess}.`);
}

/** The limit that a JSON text is over, if any. Parsing it takes up to fifty times the memory of the text. */
function excessOf(json: string, maxValues: number): string | undefined {
  let [nodes, commas] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = closingQuote(json, at);
    else if (character === "," && ++commas >= maxValues) return `${maxValues} values`;
    else if ((character === "{" || character === "[" || character === ":") && ++nodes > MAX_BODY_NODES)
      return `${MAX_BODY_NODES} objects, arrays and keys`;
  }
  return undefined;
}

/** A string may be megabytes of an image, which `indexOf` passes at once. */
function closingQuote(json: string, opening: number): number {
  for (let at = json.indexOf('"', opening + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}
