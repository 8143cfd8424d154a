/**
 * Splits Markdown into blocks while it grows. Text that is added can change only the last blocks, so the
 * others are kept: a frame's work depends on what is new, not on the length of the reply.
 */

import { lexer, type Token } from "marked";

/** The last block, and the one before a blank line before it: a list may yet go on across that line. */
const OPEN_BLOCKS = 3;

/** `earlier` is what this gave for an earlier text. Blocks that still hold come back as the same objects. */
export function splitBlocks(text: string, earlier: Token[]): Token[] {
  const settled = earlier.slice(0, -OPEN_BLOCKS);
  if (!text.startsWith(sourceOf(earlier.slice(0, -1)))) return lexer(text);
  const rest = lexer(text.slice(sourceOf(settled).length));
  // A link's definition acts on every block.
  const hasDefinition = Object.keys(rest.links).length > 0 || settled.some(({ type }) => type === "def");
  return hasDefinition ? lexer(text) : [...settled, ...rest];
}

const sourceOf = (blocks: Token[]) => blocks.map(({ raw }) => raw).join("");
