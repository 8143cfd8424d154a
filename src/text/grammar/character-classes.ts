/** The code points that one character, class or escape of a regular expression matches. */
import type { AST } from "@eslint-community/regexpp";
import { type CodeRange, EVERY_CHARACTER, LAST_CODE_POINT } from "./characters.ts";
import { refuse } from "./schema.ts";
import type { Terms } from "./terms.ts";

/** Each pair of characters is a range. */
const spans = (text: string) =>
  (text.match(/../gs) ?? []).map((pair): CodeRange => [pair.charCodeAt(0), pair.charCodeAt(1)]);

const SETS = {
  digit: spans("09"),
  word: spans("09AZ__az"),
  space: spans(
    "\t\r  \xa0\xa0\u1680\u1680\u2000\u200a\u2028\u2029\u202f\u202f\u205f\u205f\u3000\u3000\ufeff\ufeff",
  ),
};
const LINE_ENDS = spans("\n\n\r\r\u2028\u2029");
/** The surrogates are exactly one block. */
const BLOCK_SIZE = 0x800;
const SURROGATES = 0xd800;
/** Finding a Unicode property's code points is slow, so each grammar does it once. */
const PROPERTIES = new WeakMap<Terms, Map<string, CodeRange[]>>();

export function codePointsOf(terms: Terms, node: AST.Node, flags: string): CodeRange[] {
  const cased = (ranges: CodeRange[]) => (flags.includes("i") ? withOtherCases(terms, ranges) : ranges);
  const negatedIf = (negate: boolean, ranges: CodeRange[]) => (negate ? complement(ranges) : ranges);
  switch (node.type) {
    case "Character":
      return cased([[node.value, node.value]]);
    case "CharacterClassRange":
      return cased([[node.min.value, node.max.value]]);
    case "CharacterSet":
      if (node.kind === "any") return flags.includes("s") ? EVERY_CHARACTER : complement(LINE_ENDS);
      return negatedIf(
        node.negate,
        node.kind === "property" ? cased(withProperty(terms, node.raw.slice(3, -1))) : SETS[node.kind],
      );
    case "CharacterClass": {
      const ranges = node.elements.flatMap((element) => codePointsOf(terms, element, flags));
      terms.spend(ranges.length >> 1);
      return negatedIf(node.negate, merged(ranges));
    }
    default:
      return [];
  }
}

/** In order, with ranges that touch or overlap joined. */
function merged(ranges: CodeRange[]): CodeRange[] {
  const result: [number, number][] = [];
  for (const [first, last] of [...ranges].sort((a, b) => a[0] - b[0])) {
    const previous = result.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}

/** `ranges` must be merged. */
function complement(ranges: CodeRange[]): CodeRange[] {
  return [...ranges, [LAST_CODE_POINT + 1]]
    .map(([next = 0], index): CodeRange => [(ranges[index - 1]?.[1] ?? -1) + 1, next - 1])
    .filter(([first, last]) => first <= last);
}

/** Asks RegExp, which has Unicode's tables, about every code point. */
function withProperty(terms: Terms, name: string): CodeRange[] {
  const known = PROPERTIES.get(terms) ?? new Map<string, CodeRange[]>();
  PROPERTIES.set(terms, known);
  let ranges = known.get(name);
  if (ranges) return ranges;
  terms.spend(10_000);
  const runs = runsOf(name, terms.path);
  ranges = [];
  for (let start = 0; start < LAST_CODE_POINT; start += BLOCK_SIZE) {
    if (start === SURROGATES) continue;
    const width = start > 0xffff ? 2 : 1;
    for (const { index, 0: run } of textOf([start, start + BLOCK_SIZE - 1]).matchAll(runs))
      ranges.push([start + index / width, start + (index + run.length) / width - 1]);
  }
  ranges = merged(ranges);
  known.set(name, ranges);
  return ranges;
}

/** The parser knows some properties that a JavaScript engine may not. */
function runsOf(property: string, path: string): RegExp {
  try {
    return new RegExp(`\\p{${property}}+`, "gu");
  } catch {
    return refuse(path, `has a pattern with \\p{${property}}, which this JavaScript engine does not know`);
  }
}

function withOtherCases(terms: Terms, ranges: CodeRange[]): CodeRange[] {
  terms.spend(100 + ranges.length);
  const members = ranges.map((range) => range.map((code) => `\\u{${code.toString(16)}}`).join("-"));
  const letters = withProperty(terms, "Changes_When_Casemapped").map(textOf).join("");
  const matches = letters.match(new RegExp(`[${members.join("")}]`, "giu")) ?? [];
  const codes = matches.map((letter) => letter.codePointAt(0) ?? 0);
  return merged([...ranges, ...codes.map((code): CodeRange => [code, code])]);
}

function textOf([first, last]: CodeRange): string {
  const codes = [];
  for (let code = first; code <= last; code++) codes.push(code);
  return String.fromCodePoint(...codes);
}
