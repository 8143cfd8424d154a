/**
 * Prepares a paragraph for marked. Each formula is taken out and leaves a placeholder, and characters that
 * only look like markup get an escape, so that they show as typed.
 */

import { type FormulaToken, inlineFormula } from "./delimiters.ts";
import { pairRuns, type Run } from "./emphasis.ts";

/**
 * A placeholder starts with `<`, at which marked ends a text or an address. lexer.ts keeps U+FDD0 out of the
 * source.
 */
export const PLACEHOLDER = /^<\ufdd0(\d+);/;
const placeholder = (position: number) => `<\ufdd0${position};`;

/** marked takes quadratic time over unmatched marks, so after this many a paragraph shows as typed. */
const MAX_MARKS = 1000;
const MAX_WORD_CHARACTERS = 200;

/**
 * What may start markup. A single `_` inside a word does not: marked ignores it, and an escape would split an
 * email address.
 */
const PIECE = /`+|\*+|(?!(?<=[^\W_])_[^\W_])_+|~+|\$+|\\|<|\[|https?:\/\/|www\./g;
/** marked reads no escapes in these: an autolink, a tag, or an address, which stops short of closing marks. */
const TAG_OR_ADDRESS =
  /^<(?:\w+:[^\s<>]*|[a-z][\w-]*(?: +[\w:-]+=(?:"[^"<]*"|'[^'<]*'))+ *\/?)>|^(?:https?:\/\/|www\.)[!#-&(+-;=?-Z^_a-z~]{0,500}[\w/](?<!_)/i;
/** Signs that the backslashes in a word belong to a Windows path or a regular expression. */
const VERBATIM_WORD = /(?<!\\)\\[\p{L}\d]|[A-Z]:\\(?!\\)|^\W?\\\\[\w.?]|\.[*+]\\|\\\(.*\.[*+]|[%.]\\[._]/u;

interface Prepared {
  source: string;
  formulas: FormulaToken[];
  /** What lies past the limit, and is not for marked. */
  rest: string;
}

export function prepareInline(text: string): Prepared {
  const formulas: FormulaToken[] = [];
  const parts: (string | Run)[] = [];
  let end = 0;
  let count = 0;
  let rest = "";
  for (const { 0: marks, index } of text.matchAll(PIECE)) {
    // In `$a$$b$` and `\**a*`, the last piece took the start of this one.
    const start = Math.max(index, end);
    if (start >= index + marks.length) continue;
    parts.push(text.slice(end, start));
    count += marks.length;
    if (count > MAX_MARKS) {
      rest = text.slice(start);
      end = text.length;
      break;
    }
    const piece = marks.slice(start - index);
    const formula = inlineFormula(text.slice(start), text.slice(Math.max(0, start - 2), start));
    const [raw, part] = formula
      ? [formula.raw, placeholder(formulas.push(formula) - 1)]
      : read(text, start, piece);
    parts.push(part);
    if (/^[hw]/.test(piece)) count += raw.split(/[_~]/).length;
    end = start + raw.length;
  }
  parts.push(text.slice(end));
  const paired = pairRuns(
    text,
    parts.filter((part) => typeof part !== "string"),
  );
  const write = (part: string | Run) =>
    typeof part === "string"
      ? part
      : paired.has(part) || isInAddress(text, part.index)
        ? part.marks
        : asTyped(part.marks);
  return { source: parts.map(write).join(""), formulas, rest };
}

/** The code span at the start of `source`. */
export const codeSpan = (source: string) => /^(`+)(?!`).*?[^`]\1(?!`)/s.exec(source)?.[0];

/** What `piece` begins at `index`, and what marked is given for it. */
function read(text: string, index: number, piece: string): [raw: string, part: string | Run] {
  const source = text.slice(index);
  if (/^[*_~]/.test(piece)) return [piece, { marks: piece, index }];
  if (piece === "\\")
    return isEscape(text, index) ? [source.slice(0, 2), source.slice(0, 2)] : [piece, "\\\\"];
  const kept = codeSpan(source) ?? TAG_OR_ADDRESS.exec(source)?.[0];
  if (kept) return [kept, kept];
  // `handlers[i](event)` is a call, and no link.
  const isSubscript = /\w/.test(text[index - 1] ?? "") && /^\[[^\]]{1,40}\]\((?!http)/.test(source);
  return [piece, piece[0] === "`" || isSubscript ? asTyped(piece) : piece];
}

function isEscape(text: string, index: number): boolean {
  const before = wordBefore(text, index);
  const [after = ""] = text.slice(index, index + MAX_WORD_CHARACTERS).split(/\s/, 1);
  if (VERBATIM_WORD.test(before + after)) return false;
  // A backslash that ends a line is a line break after a word, and continues a shell command after a space.
  if (text[index + 1] === "\n") return before !== "";
  // Markdown needs `1\.` but never `example\.com`.
  return /^\\[!-/:-@[-`{-~]/.test(after) && !/^\\\.\w/.test(after);
}

/** An escape inside an address would become part of the link. */
const isInAddress = (text: string, index: number) => /https?:\/\/|www\./.test(wordBefore(text, index));

const wordBefore = (text: string, index: number) =>
  text
    .slice(Math.max(0, index - MAX_WORD_CHARACTERS), index)
    .split(/\s/)
    .at(-1) ?? "";

const asTyped = (marks: string) => marks.replace(/./g, "\\$&");
