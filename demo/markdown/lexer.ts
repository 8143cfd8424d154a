/** marked's lexer, fitted to what models write: formulas, CJK punctuation, and code outside backticks. */

import { Lexer, Marked, type Token, Tokenizer, type TokensList } from "marked";
import cjkFriendly from "marked-cjk-friendly";
import { blockFormula, endsInFormula, type FormulaToken, inlineFormula, opensBlock } from "./delimiters.ts";
import { codeSpan, PLACEHOLDER, prepareInline } from "./inline.ts";

/** Deeper quotes and lists show as typed: marked reads them by recursion, and each level reads the text again. */
const MAX_DEPTH = 12;
/** A paragraph is not searched for a block formula past this many lines that only seem to open one. */
const MAX_FALSE_OPENERS = 8;
/** In a list, marked looks for an underline from every line to the end of the paragraph. */
const MAX_HEADING_CHARACTERS = 500;
const UNDERLINE = /\n {0,3}(?:=+|-+) *(?:\n|$)/;
/** The would-be formula between dollars that are in cells of their own: `|$$|$$|` or `| $ | 5 | $ |`. */
const CELL_BORDER = /^\s*\|\s*$|^\s+\|\s/;
/** Unicode keeps U+FDD0 and U+FDD1 for a program's internal use. This one is a `|` that ends no table cell. */
const INNER_PIPE = "\ufdd1";

/** A formula within a paragraph. `raw` is its placeholder, since marked moves on by the length of that. */
export interface PlaceholderToken {
  type: "placeholder";
  raw: string;
  formula: FormulaToken;
}

export function lex(text: string): Token[] {
  return new ReplyLexer(defaults).lex(text.replace(/[\ufdd0\ufdd1]/g, "\ufffd"));
}

class ReplyLexer extends Lexer {
  /** The formulas of the paragraph that is being read. */
  formulas: FormulaToken[] | undefined;
  #depth = 0;

  override blockTokens(source: string, tokens: Token[] = [], isContinued?: boolean): TokensList {
    if (this.#depth > MAX_DEPTH) {
      tokens.push({ type: "html", block: true, pre: false, raw: source, text: source });
    } else {
      this.#depth++;
      super.blockTokens(source, tokens, isContinued);
      this.#depth--;
    }
    return tokens as TokensList;
  }

  override inlineTokens(text: string, tokens?: Token[]): Token[] {
    // marked calls this again for the inside of a link or of emphasis, which is already prepared.
    if (this.formulas) return super.inlineTokens(text, tokens);
    const { source, formulas, rest } = prepareInline(text.replaceAll(INNER_PIPE, "|"));
    this.formulas = formulas;
    const result = super.inlineTokens(source, tokens);
    this.formulas = undefined;
    if (rest) result.push({ type: "escape", raw: rest, text: rest });
    return result;
  }
}

const { defaults } = new Marked(cjkFriendly(), {
  extensions: [
    {
      name: "formula",
      level: "block",
      tokenizer(source, tokens) {
        const last = tokens.at(-1);
        // In a list, marked reads a paragraph line by line.
        if (last?.type === "text" && opensBlock(source) && endsInFormula(last.raw)) return undefined;
        return blockFormula(source);
      },
    },
    {
      name: "placeholder",
      level: "inline",
      tokenizer(source) {
        const match = PLACEHOLDER.exec(source);
        const formula = match && (this.lexer as ReplyLexer).formulas?.[Number(match[1])];
        return formula ? { type: "placeholder", raw: match[0], formula } : undefined;
      },
    },
  ],
  tokenizer: {
    paragraph(source) {
      return Tokenizer.prototype.paragraph.call(this, upToFormula(source));
    },
    // A line of `=` or `-` in a formula underlines nothing.
    lheading(source) {
      if (!UNDERLINE.test(source.slice(0, MAX_HEADING_CHARACTERS))) return undefined;
      return Tokenizer.prototype.lheading.call(this, upToFormula(source));
    },
    table(source) {
      if (!this.rules.other.tableHeader.test(source)) return undefined;
      const lines = this.rules.block.table.exec(source)?.[0].split("\n") ?? [];
      const columns = countCells(lines[1] ?? "");
      const rows = lines.map((line) => protectPipes(line, columns));
      const table = Tokenizer.prototype.table.call(this, rows.join("\n"));
      return table && { ...table, raw: source.slice(0, table.raw.length) };
    },
  },
});

/** A block formula ends the paragraph before it, with no blank line between them. */
function upToFormula(source: string): string {
  let openers = 0;
  for (const { 0: line, index } of source.matchAll(/\n(?:[ \t]*\n|(?= {0,3}(?:\$\$|\\\[|\\begin)))/g)) {
    if (line.length > 1 || ++openers > MAX_FALSE_OPENERS) break;
    const paragraph = source.slice(0, index);
    if (opensBlock(source.slice(index + 1)) && !endsInFormula(paragraph)) return paragraph;
  }
  return source;
}

const countCells = (row: string) =>
  row
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/).length;

/** Models do not escape the pipes of `$|x|$` or `a || b`, and marked would drop the cells that are too many. */
function protectPipes(row: string, columns: number): string {
  const isSplit = countCells(row) !== columns;
  if (!isSplit && !row.includes("\\|")) return row;
  let result = "";
  for (const { index } of row.matchAll(/`+|\$+|\\./g)) {
    if (index < result.length) continue;
    const source = row.slice(index);
    const formula = inlineFormula(source, row.slice(Math.max(0, index - 2), index));
    if (formula && CELL_BORDER.test(formula.tex)) continue;
    let span = (formula && !formula.isOpen ? formula.raw : codeSpan(source)) ?? "";
    if (isSplit) span = span.replace(/(?<!\\)\|/g, INNER_PIPE);
    // One `\|` is Markdown's escape, as in `P(A\|B)`. A pair is TeX's norm.
    if (formula && span.split("\\|").length % 2) span = span.replaceAll("\\|", `\\${INNER_PIPE}`);
    result += row.slice(result.length, index) + span;
  }
  return result + row.slice(result.length);
}
