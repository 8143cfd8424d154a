/** Characters as bytes: in plain UTF-8, and as they are written inside a JSON string. */
import { type Grammar, groupBy, type Terms } from "./terms.ts";

/** Code points from the first to the last. */
export type CodeRange = readonly [number, number];

export const LAST_CODE_POINT = 0x10ffff;
export const EVERY_CHARACTER: CodeRange[] = [[0, LAST_CODE_POINT]];

/** By the count of bytes after the first: the code points, and the first byte's fixed bits. Surrogates are left out. */
const UTF8_FORMS: [CodeRange[], number][] = [
  [[[0, 0x7f]], 0],
  [[[0x80, 0x7ff]], 0xc0],
  [
    [
      [0x800, 0xd7ff],
      [0xe000, 0xffff],
    ],
    0xe0,
  ],
  [[[0x10000, LAST_CODE_POINT]], 0xf0],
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
  terms.spend(ranges.length);
  return terms.choice(
    UTF8_FORMS.map(([codes, prefix], laterBytes) =>
      encoded(terms, overlaps(ranges, codes), prefix, laterBytes),
    ),
  );
}

/** A trie of bytes. The first is `prefix` plus a value's high bits, and each later one holds six more bits. */
function encoded(terms: Terms, values: CodeRange[], prefix: number, laterBytes: number): Grammar {
  if (laterBytes === 0)
    return terms.choice(values.map(([first, last]) => terms.range(prefix + first, prefix + last)));
  const size = 64 ** laterBytes;
  // Each range is cut into its first block, the whole blocks after that, and its last block.
  const pieces = values.flatMap(([first, last]): { bytes: CodeRange; rest: CodeRange }[] => {
    const [low, high] = [Math.floor(first / size), Math.floor(last / size)];
    if (low === high) return [{ bytes: [low, low], rest: [first % size, last % size] }];
    return [
      { bytes: [low, low], rest: [first % size, size - 1] },
      { bytes: [low + 1, high - 1], rest: [0, size - 1] },
      { bytes: [high, high], rest: [0, last % size] },
    ];
  });
  const byByte = groupBy(pieces, ({ bytes: [low, high] }) => terms.range(prefix + low, prefix + high));
  return terms.choice(
    [...byByte].map(([byte, group]) =>
      terms.pair(
        byte,
        encoded(
          terms,
          group.map(({ rest }) => rest),
          0x80,
          laterBytes - 1,
        ),
      ),
    ),
  );
}
