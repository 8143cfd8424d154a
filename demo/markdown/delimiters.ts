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
/** Where a block ends whose closer was forgotten: at a fence, a heading or a new paragraph, item or quote of prose. */
const NOT_TEX = String.raw`\n *(?:\`\`\`|~~~|#+ )|\n\n(?:[-*>] |\d+\. )?(?:\*\*|[A-Z][a-z]+,? [a-z]{2})`;

/** A list item's paragraph is searched for an open formula again at each line, which takes quadratic time. */
const MAX_SEARCHED_CHARACTERS = 4000;

/** Marks of TeX, which no price or shell variable has. */
const TEX_SIGN = /\\[a-zA-Z]{2}|\^[\w{(\\-]|_\{/;
const OPERATOR = /[=<>+^_]/;
/** `PV = nRT`, but not the legend `$$ = moderate`. */
const EQUATION = /^\s*[^\s=][^=]*=/;
/** `each ` or `价格`. In an equation, that is the name of a quantity. */
const WORD = /(?:^|\s)(?!(?:log|sin|cos|tan|exp|mod) )\p{L}{3,}[.,:]?\s|\p{sc=Han}/u;
/** `per month`, ` or `, bold text, or Chinese punctuation. */
const SENTENCE = /(?:^|\s)\p{L}{3,}[.,:]? \p{L}{2}|\s(?:and|or|to|is|in) |\*\*|[，。、]/u;
/** `\text{per month}`, whose brace may be yet to come. */
const TEXT_GROUP = /\\(?:text|math|mbox|operatorname)[a-z]*\{[^}]*\}?/g;
/** What lies between two amounts or variables, as in `$a/$b`. */
const BETWEEN_VALUES = /[/:,=("–-]\s*$|^[,;)/]/;
/** `\d`, `.*`, `.+` or `[a-z]+`. In `c\\d` the backslashes end a matrix's row. */
const REGULAR_EXPRESSION = /(?<!\\)\\[dws]\b|\.\*|^\.\+|\][*+]$/;

/** The formula at the start of `source`, within a paragraph where `before` precedes it. */
export function inlineFormula(source: string, before: string): FormulaToken | undefined {
  const found = read(source, "`");
  if (!found) return undefined;
  const { opener, formula } = found;
  const { tex, raw, isOpen } = formula;
  if (!tex.trim() || before.endsWith("\\") || REGULAR_EXPRESSION.test(tex)) return undefined;
  // Only the end of a text can be a formula that is still being written.
  if (isOpen && (raw.length < source.length || (!formula.isDisplay && raw.includes("\n")))) return undefined;
  if (isOpen && isProse(tex)) return undefined;
  if (opener === "$") return isDollarFormula(formula, before, source.slice(raw.length)) ? formula : undefined;
  if (opener === "$$" && !isDoubleDollarFormula(formula)) return undefined;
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
  if (!formula?.isOpen) return inlineFormula(opener + line, "")?.raw === (opener + line).trimEnd();
  if (!line.trim() || EQUATION.test(line)) return true;
  return (Boolean(environment) || TEX_SIGN.test(line)) && !isProse(line);
}

/** Whether `paragraph` stops inside a formula, whose next line is then no block of its own. */
export function endsInFormula(paragraph: string): boolean {
  if (paragraph.length > MAX_SEARCHED_CHARACTERS) return false;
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
  // Until a closer comes, `$20/m^2` is a price and `$Root\config` a variable.
  if (isOpen) return TEX_SIGN.test(tex) && !/^(?:\d|[a-z]{3})/i.test(tex);
  // `$HOME\bin` is a path.
  if (TEX_SIGN.test(tex)) return !/^(?:[A-Z]{3,}|env:\w+)\\/.test(tex);
  if (tex.includes("\n") || isProse(tex) || BETWEEN_VALUES.test(tex)) return false;
  if (tex === tex.trim()) return true;
  // `$ x $` is a formula, but not `5 $ + 10 $`, `$ 5 - $ 10` or `$ ls $`.
  return /^ .* $/.test(tex) && !/\d $/.test(before) && !/^ \d/.test(after) && !/^ [a-z]{2,} $/.test(tex);
}

/** `$$` is also a restaurant's rating and the shell's process id. */
function isDoubleDollarFormula({ tex, isOpen }: FormulaToken): boolean {
  if (TEX_SIGN.test(tex)) return true;
  return !isOpen && !BETWEEN_VALUES.test(tex) && (EQUATION.test(tex) || !isProse(tex));
}

function isProse(tex: string): boolean {
  const maths = tex.replace(TEXT_GROUP, "{}");
  return SENTENCE.test(maths) || (WORD.test(maths) && !EQUATION.test(maths));
}
