/** Drives a matcher over a small vocabulary: along a given text, or at random. */
import { createMatcher, GrammarBuilder } from "../index.ts";

const encode = (text) => new TextEncoder().encode(text);

export const [END, CONTROL, OTHER_CONTROL] = [256, 257, 258];

/** Every byte, three control tokens, and tokens that cross boundaries, repeat a byte or split a character. */
const TOKENS = [
  ...Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte)),
  ...["", "", ""].map(encode),
  ...[
    '{"',
    '":',
    '": "',
    '",',
    '", "',
    '"}',
    '"]',
    "}]",
    "]}",
    "}}",
    "[]",
    "{}",
    '""',
    ",\n",
    "\n  ",
    "  ",
    '"',
  ].map(encode),
  ...[
    "true",
    "null",
    "00",
    "99",
    "123",
    "0.",
    "-1",
    "e9",
    "\\u",
    "\\ud83d",
    "\\n",
    "ab",
    "é",
    "世界",
    "😀",
    "</",
  ].map(encode),
  encode("a😀").slice(0, 3),
  encode("😀a").slice(2),
];

export const vocabulary = { size: TOKENS.length, bytesOf: (id) => TOKENS[id] };

export const isAllowed = (mask, token) => !mask || ((mask[token >> 5] >>> (token & 31)) & 1) === 1;

/** Returns a function that starts a matcher. */
export function build(make, strictSchemas = []) {
  const g = new GrammarBuilder(strictSchemas);
  const grammar = make(g);
  return () => createMatcher(g, grammar, vocabulary, [END]);
}

export const strictJson = (schema) => build((g) => g.json(schema), [schema]);
export const looseJson = (schema) => build((g) => g.json(schema));

/** Whether the masks let a reply spell `parts`, which are texts and control tokens, and then end. */
export function admits(start, ...parts) {
  const matcher = start();
  const tokens = parts.flatMap((part) => (typeof part === "string" ? [...encode(part)] : part));
  return [...tokens, END].every((token) => {
    if (!isAllowed(matcher.allowed(), token)) return false;
    matcher.accept(token);
    return true;
  });
}

export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (state * 48271) % 0x7fffffff;
    return state / 0x7fffffff;
  };
}

const CLOSERS = [END, ...encode('"]}')];

/** A reply of tokens drawn from the masks. It throws if the bytes are not UTF-8, or if the reply never ends. */
export function walk(start, choose) {
  const matcher = start();
  const bytes = [];
  for (let step = 0; step < 20_000; step++) {
    const mask = matcher.allowed();
    const token = choose(
      [...TOKENS.keys()].filter((id) => isAllowed(mask, id)),
      step,
    );
    if (token === END)
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(new Uint8Array(bytes));
    matcher.accept(token);
    bytes.push(...TOKENS[token]);
  }
  throw new Error(`No end to ${new TextDecoder().decode(new Uint8Array(bytes.slice(0, 300)))}`);
}

/** Chooses at random, and grows ever keener to close what is open. */
export const atRandom = (random) => (tokens, step) => {
  const closers = tokens.filter((token) => CLOSERS.includes(token));
  const pool = closers.length > 0 && random() < Math.min(0.1 + step / 200, 0.7) ? closers : tokens;
  return pool[Math.floor(random() * pool.length)];
};

const TOO_LONG = new Error("A random walk may never hit on the end of a pattern.");

/** The texts of those of `count` random walks that come to an end within 200 tokens. */
export function sample(start, count, random) {
  const choose = (tokens, step) => {
    if (step > 200) throw TOO_LONG;
    return atRandom(random)(tokens, step);
  };
  return Array.from({ length: count }).flatMap(() => {
    try {
      return walk(start, choose);
    } catch (error) {
      if (error !== TOO_LONG) throw error;
      return [];
    }
  });
}
