/** Constrained decoding. Import it on demand: a plain chat never needs it. */
export { GrammarBuilder } from "./builder.ts";
export { createMatcher, type Matcher } from "./matcher.ts";
export type { Grammar } from "./terms.ts";
export type { Vocabulary } from "./trie.ts";
