/**
 * Follows a reply through a grammar, and says which tokens may come next. Masks are cached by the automaton's
 * state, so all the tokens inside one string or one stretch of text share a mask.
 */
import { ShaderLMError } from "../../error.ts";
import type { GrammarBuilder } from "./builder.ts";
import { FIRST_TOKEN_SYMBOL, type Grammar, type Terms } from "./terms.ts";
import { type Trie, trieOf, type Vocabulary } from "./trie.ts";

export interface Matcher {
  /** Bit `id % 32` of word `id >> 5` is set for each allowed token. Undefined allows all. Callers only read it. */
  allowed(): Uint32Array | undefined;
  accept(token: number): void;
}

/** Strings with a length limit reach new states all the time, so both caches are cleared at about 8 MB. */
const MOST_MASKS = 256;
const MOST_STATES = 8192;

export function createMatcher(
  { terms }: GrammarBuilder,
  grammar: Grammar,
  vocabulary: Vocabulary,
  endTokens: Iterable<number>,
): Matcher {
  const trie = trieOf(vocabulary);
  const ends = new Set(endTokens);
  const masks = new Map<Grammar, Uint32Array>();
  let table = new TransitionTable(terms);
  let state = grammar;

  function findMask(): Uint32Array {
    const mask = new Uint32Array(Math.ceil(vocabulary.size / 32));
    if (table.states.length > MOST_STATES) table = new TransitionTable(terms);
    table.markTokens(state, trie, mask);
    for (const token of ends) setBit(mask, token, state.canEnd);
    for (const { first, last } of terms.edges(state)) {
      const stop = Math.min(last - FIRST_TOKEN_SYMBOL + 1, vocabulary.size);
      for (let token = Math.max(first - FIRST_TOKEN_SYMBOL, 0); token < stop; token++)
        setBit(mask, token, true);
    }
    if (mask.some((word) => word !== 0)) return mask;
    throw new ShaderLMError("invalid-request", "This model has no token for what the schema demands next.");
  }

  return {
    allowed() {
      if (state === terms.anything) return undefined;
      terms.renewWorkLimit();
      const mask = masks.get(state) ?? findMask();
      if (masks.size === MOST_MASKS) masks.clear();
      masks.set(state, mask);
      return mask;
    },
    accept(token) {
      // The choices of a request share their terms, and must not be charged for each other's work.
      terms.renewWorkLimit();
      const bytes = vocabulary.bytesOf(token);
      const next = terms.choice([
        terms.after(state, FIRST_TOKEN_SYMBOL + token),
        bytes.length > 0 ? bytes.reduce((term, byte) => terms.after(term, byte), state) : terms.never,
        ends.has(token) && state.canEnd ? terms.empty : terms.never,
      ]);
      if (next === terms.never)
        throw new ShaderLMError("gpu-error", `The GPU drew token ${token}, which was masked.`);
      state = next;
    },
  };
}

function setBit(mask: Uint32Array, token: number, isSet: boolean): void {
  const word = mask[token >> 5] ?? 0;
  mask[token >> 5] = isSet ? word | (1 << token) : word & ~(1 << token);
}

const DEAD = -1;
const UNKNOWN = 0;

/** The automaton's edges by state number and byte, in a flat array: a walk of the trie looks up some 300,000. */
class TransitionTable {
  /** State 0 is a placeholder, so that a zero-filled row reads as UNKNOWN. */
  readonly states: Grammar[];
  readonly #numbers = new Map<Grammar, number>();
  readonly #terms: Terms;
  #cells = new Int32Array(64 * 256);

  constructor(terms: Terms) {
    this.#terms = terms;
    this.states = [terms.never];
  }

  /** Sets the bit of every token whose bytes lead somewhere from `start`. */
  markTokens(start: Grammar, { bytes, depths, tokens, ends, height }: Trie, mask: Uint32Array): void {
    const path = new Int32Array(height + 1);
    path[0] = this.#numberOf(start);
    let cells = this.#cells;
    for (let node = 0; node < bytes.length; ) {
      const depth = depths[node] as number;
      const state = path[depth] as number;
      const next = cells[state * 256 + (bytes[node] as number)] as number;
      if (next === DEAD) {
        node = ends[node] as number;
      } else if (next === UNKNOWN) {
        this.#fillRow(state);
        cells = this.#cells;
      } else {
        path[depth + 1] = next;
        const token = tokens[node++] as number;
        if (token >= 0) mask[token >> 5] = (mask[token >> 5] as number) | (1 << token);
      }
    }
  }

  #fillRow(state: number): void {
    const row = state * 256;
    this.#cells.fill(DEAD, row, row + 256);
    for (const { first, last, next } of this.#terms.edges(this.states[state] ?? this.#terms.never)) {
      const number = this.#numberOf(next);
      this.#cells.fill(number, row + first, row + Math.min(last + 1, 256));
    }
  }

  #numberOf(term: Grammar): number {
    const number = this.#numbers.get(term) ?? this.states.push(term) - 1;
    this.#numbers.set(term, number);
    if (number * 256 >= this.#cells.length) {
      const cells = new Int32Array(this.#cells.length * 2);
      cells.set(this.#cells);
      this.#cells = cells;
    }
    return number;
  }
}
