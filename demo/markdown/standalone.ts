/**
 * Closes the code blocks, formulas and HTML that a message leaves open, so that an export's next message stays
 * outside them.
 */

import { type MarkedToken, type Token, walkTokens } from "marked";
import { closerOf, type FormulaToken } from "./delimiters.ts";
import { lex } from "./lexer.ts";

const NEXT_MESSAGE = "\n\n# Next";
/** A comment, or an element whose content is not read as Markdown, with its end if it has one. */
const RAW_HTML = /<!--.*?(-->|$)|<(script|style|pre|textarea)(?=[\s>]|$).*?(<\/\2>|$)/gis;

/** Returns a well-formed text unchanged. */
export function standalone(text: string): string {
  const closed = closeLastBlock(closeFormula(text));
  return closed + htmlEnding(lex(closed));
}

function closeFormula(text: string): string {
  const last = lex(text).at(-1) as MarkedToken | FormulaToken | undefined;
  return last?.type === "formula" && last.isOpen ? withLine(text, closerOf(last.raw)) : text;
}

function closeLastBlock(text: string): string {
  const source = text.replace(/\r\n?/g, "\n");
  const last = lex(source + NEXT_MESSAGE).at(-1) as MarkedToken;
  const block = last.raw.slice(0, -NEXT_MESSAGE.length);
  if (last.type === "code") return withLine(text, block.match(/`+|~+/)?.[0] ?? "");
  if (last.type !== "html") return text;
  // As code it shows as typed, as it does on the page. Closing a comment or a script would hide it.
  const longest = (block.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return withLine(`${source.slice(0, -block.length)}${fence}html\n${block}`, fence);
}

/** A list, a quote or a paragraph ends by itself, but HTML that was opened in it stays open in a browser. */
function htmlEnding(blocks: Token[]): string {
  let html = "";
  walkTokens(blocks, ({ type, raw }) => {
    if (type === "html") html += raw;
  });
  const last = [...html.matchAll(RAW_HTML)].at(-1);
  if (!last || last[1] || last[3]) return "";
  return last[2] ? `\n\n</${last[2]}>` : "\n\n<!-- -->";
}

const withLine = (text: string, line: string) => `${text}${text.endsWith("\n") ? "" : "\n"}${line}`;
