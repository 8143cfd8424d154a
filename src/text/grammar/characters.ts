/** Characters as bytes: in plain UTF-8, and as they are written inside a JSON string. */
import { type Grammar, type Terms, UTF8 } from "./terms.ts";

/** Code points from the first to the last. */
export type CodeRange = readonly [number, number];

export const LAST_CODE_POINT = 0x10ffff;
export const EVERY_CHARACTER: CodeRange[] = [[0, LAST_CODE_POINT]];

/** Runs of code points whose encodings are equally long. Surrogates have none. */
const UTF8_RUNS: CodeRange[] = [
  [0, 0x7f],
  [0x80, 0x7ff],
  [0x800, 0xd7ff],
  [0xe000, 0xffff],
  [0x10000, LAST_CODE_POINT],
];
const UNESCAPED: CodeRange[] = [
  [0x20, 0x21],
  [0x23, 0x5b],
  [0x5d, LAST_CODE_POINT],
];
const ESCAPED = [...Array(0x20).keys(), 0x22, 0x5c];

/** One way of writing characters. Each has exactly one spelling, so texts can be compared as bytes. */
export interface Spelling {
  oneOf(ranges: CodeRange[]): Grammar;
  spell(text: string): string;
}

export function plainSpelling(terms: Terms): Spelling {
  return { oneOf: remembered((ranges) => utf8(terms, ranges)), spell: (text) => text };
}

/** As JSON.stringify writes them. */
export function jsonSpelling(terms: Terms): Spelling {
  const spell = (text: string) => JSON.stringify(text).slice(1, -1);
  return {
    spell,
    oneOf: remembered((ranges) =>
      terms.choice([
        utf8(terms, overlaps(ranges, UNESCAPED)),
        ...ESCAPED.filter((code) => ranges.some(([first, last]) => first <= code && code <= last)).map(
          (code) => terms.literal(spell(String.fromCharCode(code))),
        ),
      ]),
    ),
  };
}

/** JSON's other spelling of any character: `\u00e9`, or a whole pair of surrogates. */
export function unicodeEscape(terms: Terms): Grammar {
  const oneOf = (digits: string) => terms.oneOf(digits + digits.toUpperCase());
  const any = "0123456789abcdef";
  const unit = (first: string, second: string) =>
    terms.sequence(terms.literal("\\u"), ...[first, second, any, any].map(oneOf));
  return terms.choice([
    unit(any.replace("d", ""), any),
    unit("d", "01234567"),
    terms.pair(unit("d", "89ab"), unit("d", "cdef")),
  ]);
}

function remembered(oneOf: Spelling["oneOf"]): Spelling["oneOf"] {
  const known = new Map<string, Grammar>();
  return (ranges) => {
    const key = `${ranges}`;
    const term = known.get(key) ?? oneOf(ranges);
    known.set(key, term);
    return term;
  };
}

function overlaps(ranges: CodeRange[], others: CodeRange[]): CodeRange[] {
  return ranges
    .flatMap((range) =>
      others.map((other): CodeRange => [Math.max(range[0], other[0]), Math.min(range[1], other[1])]),
    )
    .filter(([first, last]) => first <= last);
}

function utf8(terms: Terms, ranges: CodeRange[]): Grammar {
  const encode = (code: number) => [...UTF8.encode(String.fromCodePoint(code))];
  const between = ([first = 0, ...low]: number[], [last = 0, ...high]: number[]): Grammar => {
    if (low.length === 0) return terms.range(first, last);
    if (first === last) return terms.pair(terms.range(first), between(low, high));
    const [lowest, highest] = [low.map(() => 0x80), high.map(() => 0xbf)];
    return terms.choice([
      terms.pair(terms.range(first), between(low, highest)),
      terms.pair(terms.range(first + 1, last - 1), between(lowest, highest)),
      terms.pair(terms.range(last), between(lowest, high)),
    ]);
  };
  return terms.choice(
    overlaps(ranges, UTF8_RUNS).map(([first, last]) => between(encode(first), encode(last))),
  );
}
