import { expect, test } from "vitest";
import { createMatcher, GrammarBuilder } from "./index.ts";

test("matchers of one grammar keep their own state, and are not charged for each other's work", () => {
  const g = new GrammarBuilder();
  const grammar = g.choice("ab", "ba");
  const vocabulary = { size: 2, bytesOf: (id) => Uint8Array.of(97 + id) };
  const [one, other] = [0, 1].map(() => createMatcher(g, grammar, vocabulary, []));
  const [oneMask, otherMask] = [one.allowed(), other.allowed()];
  one.accept(0);
  expect([one.allowed()[0], oneMask[0], otherMask[0]]).toEqual([0b10, 0b11, 0b11]);

  const unwalked = createMatcher(g, g.choice("aab", "aba"), vocabulary, []);
  expect(() => g.terms.spend(Infinity)).toThrow(/intricate/);
  unwalked.accept(0);
  other.accept(1);
  expect([unwalked.allowed()[0], other.allowed()[0]]).toEqual([0b11, 0b01]);
});
