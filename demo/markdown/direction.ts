/**
 * The direction in which a block is written. `dir="auto"` would go by the first letter alone, be it of code
 * or of a product's name, and would skip the paragraphs of a quote, which have directions of their own.
 */

import type { MarkedToken, Token } from "marked";

const SAMPLE_WORDS = 20;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/** Right to left if its first word is, or most of its first words are. A block without words has none. */
export function directionOf(block: Token): "ltr" | "rtl" | undefined {
  const sample: boolean[] = [];
  for (const word of wordsOf([block])) if (sample.push(RIGHT_TO_LEFT.test(word)) === SAMPLE_WORDS) break;
  if (sample.length === 0) return undefined;
  return sample[0] || sample.filter(Boolean).length * 2 > sample.length ? "rtl" : "ltr";
}

function* wordsOf(tokens: Token[]): Generator<string> {
  for (const token of tokens as MarkedToken[]) {
    if (token.type === "list") yield* wordsOf(token.items);
    else if (token.type === "table") {
      for (const row of [token.header, ...token.rows.slice(0, SAMPLE_WORDS)])
        for (const { tokens } of row) yield* wordsOf(tokens);
    } else if ("tokens" in token && token.tokens) yield* wordsOf(token.tokens);
    else if (token.type === "text")
      for (const [word] of token.text.matchAll(/\p{L}[\p{L}\p{M}]*/gu)) yield word;
  }
}
