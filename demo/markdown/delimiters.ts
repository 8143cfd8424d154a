/** Finds formulas by their delimiters, and tells them from prices, shell variables and regular expressions. */

export interface FormulaToken {
  type: "formula";
  /** As typed, with the delimiters. */
  raw: string;
  tex: string;
  isDisplay: boolean;
  /** Its closing delimiter is missing. */
  isOpen: boolean;
}

const ENVIRONMENT = String.raw`\\begin\{((?:equation|align(?:at|ed)?|gather(?:ed)?|multline|eqnarray|split|array|[dr]?cases|[pbBvV]?matrix|CD)\*?)\}`;
const OPENER = new RegExp(String.raw`^(?:\$\$?(?!\$)|\\[([]|${ENVIRONMENT})`);
const BLOCK_OPENER = new RegExp(String.raw`^ {0,3}(\$\$(?!\$)|\\\[|${ENVIRONMENT})(.*)`);
const CLOSERS: Record<string, string> = { $: "$", $$: "$$", "\\(": "\\)", "\\[": "\\]" };
/** Where a block ends whose closer was forgotten: at a fence, a heading or a new paragraph of prose. */
const NOT_TEX = String.raw`\n *(?:\`\`\`|~~~|#+ )|\n\n(?:\*\*|[A-Z][a-z]+,? [a-z]{2})`;

/** No price or variable has these. */
const TEX_SIGN = /\\[a-zA-Z]{2}|\^[\w{(\\-]|_\{/;
const OPERATOR = /[=<>+^_]/;
const PROSE =
  /(?:^|\s)(?!(?:log|sin|cos|tan|exp|mod) )\p{L}{3,}[.,:]?\s|\s(?:or|to|is|in) |\*\*|[\p{sc=Han}，。、]/u;
const REGULAR_EXPRESSION = /\\[dws]\b|\.\*|^\.\+|\][*+]$/;

/** The formula at the start of `source`, within a paragraph where `before` precedes it. */
export function inlineFormula(source: string, before: string): FormulaToken | undefined {
  const found = read(source, "`");
  if (!found) return undefined;
  const { opener, formula } = found;
  const { tex, raw, isOpen } = formula;
  if (!tex.trim() || REGULAR_EXPRESSION.test(tex)) return undefined;
  // Only the end of a text can be a formula that is still being written.
  if (isOpen && (raw.length < source.length || (!formula.isDisplay && raw.includes("\n")))) return undefined;
  if (opener === "$") return isDollarFormula(formula, before, source.slice(raw.length)) ? formula : undefined;
  if (opener === "$$" && !TEX_SIGN.test(tex) && (isOpen || isProse(tex))) return undefined;
  // `\[1\]` is how Markdown escapes brackets.
  if (opener === "\\[" && !(TEX_SIGN.test(tex) || OPERATOR.test(tex) || /^\s/.test(tex))) return undefined;
  return formula;
}

/** The formula that has the first lines of `source` to itself. It may hold blank lines. */
export function blockFormula(source: string): FormulaToken | undefined {
  if (!opensBlock(source)) return undefined;
  const indent = source.slice(0, source.search(/\S/));
  const formula = read(source.slice(indent.length), NOT_TEX)?.formula;
  if (!formula) return undefined;
  const trailing = source.slice(indent.length + formula.raw.length).match(/^[ \t]*/)?.[0];
  return { ...formula, raw: indent + formula.raw + trailing };
}

/** Goes by the first line alone, so that text which streams in later cannot change an earlier block. */
export function opensBlock(source: string): boolean {
  const [, opener = "", environment, line = ""] = BLOCK_OPENER.exec(source) ?? [];
  if (!opener) return false;
  const formula = read(opener + line, "`")?.formula;
  if (formula?.isOpen) return Boolean(environment) || !line.trim() || TEX_SIGN.test(line) || / = /.test(line);
  return inlineFormula(opener + line, "")?.raw === (opener + line).trimEnd();
}

/** Whether `paragraph` stops inside a formula, whose next line is then no block of its own. */
export function endsInFormula(paragraph: string): boolean {
  const prose = paragraph.replace(/`[^`]*`/g, "");
  const isUnclosed = (opener: string, closer: string) =>
    prose.lastIndexOf(opener) > prose.lastIndexOf(closer);
  return prose.split("$$").length % 2 === 0 || isUnclosed("\\[", "\\]") || isUnclosed("\\(", "\\)");
}

/** What would close the open formula `raw`. */
export function closerOf(raw: string): string {
  const [opener = "", environment] = OPENER.exec(raw.trimStart()) ?? [];
  return CLOSERS[opener] ?? `\\end{${environment}}`;
}

/** Reads up to the closer. A formula is open if the pattern `stop`, or the end of `source`, comes first. */
function read(source: string, stop: string): { opener: string; formula: FormulaToken } | undefined {
  const [opener, environment] = OPENER.exec(source) ?? [];
  if (!opener) return undefined;
  const closer = closerOf(opener);
  // An escape is passed over whole: `\$` closes nothing, and `\\[2pt]` opens nothing.
  const marks = new RegExp(String.raw`(${stop})|\\(?:begin|end)\{[\w*]*\}|\\.|\$\$?`, "g");
  marks.lastIndex = opener.length;
  let depth = 1;
  let mark = marks.exec(source);
  for (; mark && !mark[1]; mark = marks.exec(source)) {
    if (mark[0].startsWith(closer) && --depth === 0) break;
    if (mark[0] !== opener) continue;
    // Only environments nest.
    if (!environment) break;
    depth++;
  }
  const isOpen = depth > 0;
  const end = mark?.index ?? source.length;
  const raw = isOpen ? source.slice(0, end) : source.slice(0, end + closer.length);
  const tex = environment ? raw : source.slice(opener.length, end);
  return { opener, formula: { type: "formula", raw, tex, isDisplay: !/^\$$|\(/.test(opener), isOpen } };
}

/** Pandoc's rule (no space inside the dollars, no digit after them), widened to what models write. */
function isDollarFormula({ tex, isOpen }: FormulaToken, before: string, after: string): boolean {
  // `5$\times$3` and `H$_2$O` touch their neighbours.
  if (/^(?:\\[a-zA-Z]|[_^][\d{\\])/.test(tex)) return true;
  if (/\w$/.test(before) || /^(?!(?:s|th)\b)[\w{(]/.test(after)) return false;
  // `$HOME\bin` is a path.
  if (TEX_SIGN.test(tex))
    return !/^(?:[A-Z]{3,}|env:\w+)\\/.test(tex) && !(isOpen && /^\d[\d.,]* \w\w/.test(tex));
  if (isOpen || tex.includes("\n") || isProse(tex)) return false;
  if (tex === tex.trim()) return true;
  return /^ .* $/.test(tex) && !/\d $/.test(before) && !/^ \d/.test(after) && !/^ [a-z]{2,} $/.test(tex);
}

/** Words, or what lies between two amounts or variables, as in `$a/$b`. */
const isProse = (tex: string) => PROSE.test(tex) || /[/:,=("–-]\s*$|^[,;)/]/.test(tex);
