/**
 * Splits Markdown into blocks while it grows. Text that is added can change only the last blocks, so the
 * others are kept: a frame's work depends on what is new, not on the length of the reply.
 */

import type { MarkedToken, Token } from "marked";
import { lex } from "./lexer.ts";

/**
 * Blocks that are lexed again: the last, a blank line, and the block before, since a list may go on across that
 * line.
 */
const OPEN_BLOCKS = 3;
const MIN_KEPT_ENTRIES = 8;

/** `earlier` is the result for the previous text. Blocks that have not changed come back as the same objects. */
export function splitBlocks(text: string, earlier: Token[]): Token[] {
  const before = sourceOf(earlier.slice(0, -1));
  // A link's definition acts on every block.
  if (!text.startsWith(before) || earlier.some(isDefinition)) return lex(text);
  const grown = growLast(earlier.at(-1) as MarkedToken | undefined, text.slice(before.length));
  const settled = earlier.slice(0, grown ? -1 : -OPEN_BLOCKS);
  const rest = grown ?? lex(text.slice(sourceOf(settled).length));
  return rest.some(isDefinition) ? lex(text) : [...settled, ...rest];
}

/** The blocks of `source`, if it continues a long table or list: of that, only the last two entries are read again. */
function growLast(last: MarkedToken | undefined, source: string): Token[] | undefined {
  if (last?.type === "table" && last.rows.length > MIN_KEPT_ENTRIES) {
    const rows = last.rows.slice(0, -2);
    const lines = last.raw.split(/(?<=\n)/);
    const [head, kept] = [lines.slice(0, 2).join(""), lines.slice(0, 2 + rows.length).join("")];
    const [end, ...after] = lex(head + source.slice(kept.length)) as MarkedToken[];
    if (!source.startsWith(kept) || end?.type !== "table" || end.rows.length === 0) return undefined;
    return [{ ...last, raw: kept + end.raw.slice(head.length), rows: [...rows, ...end.rows] }, ...after];
  }
  if (last?.type === "list" && last.items.length > MIN_KEPT_ENTRIES) {
    const items = last.items.slice(0, -2);
    const kept = sourceOf(items);
    const [end, ...after] = lex(source.slice(kept.length)) as MarkedToken[];
    if (!source.startsWith(kept) || end?.type !== "list" || end.loose !== last.loose) return undefined;
    return [{ ...last, raw: kept + end.raw, items: [...items, ...end.items] }, ...after];
  }
  return undefined;
}

const isDefinition = ({ type }: Token) => type === "def";
const sourceOf = (blocks: Token[]) => blocks.map(({ raw }) => raw).join("");
