/**
 * Byte-pair merging: the best-ranked pair of neighbours becomes one token, until no pair has a rank.
 *
 * A long word goes a window at a time, so that time is linear and a caller who has enough can stop. That gives the
 * same tokens: a sequence is the result for the whole word if and only if each two neighbours, merged by themselves,
 * come out as those two. So a window begins with the last tokens so far, and if the first of them does not come out
 * again, it begins further back.
 */
import { MinHeap } from "./min-heap.ts";

/** When a text is cut short, this many of its last tokens may differ from the whole text's. */
export const UNSURE_TOKENS = 128;
/** Long runs of a few characters, which have the longest tokens, repeat their windows. */
const MAX_KNOWN_WINDOWS = 4096;
const MERGED_AWAY = -1;

/** Tokens, and the symbol at which each begins. */
interface Merged {
  ids: number[];
  starts: number[];
}

/**
 * Returns a function that takes a word's symbols, a window at a time, and may stop early with more than `limit`
 * ids. `prefix` marks a symbol that does not begin its word.
 */
export function merger(
  merges: readonly (string | string[])[],
  vocabulary: ReadonlyMap<string, number>,
  prefix: string,
): (windows: Iterable<number[]>, limit: number) => number[] {
  /** By the left id, and then by the right. */
  const ranks: (Map<number, number> | undefined)[] = Array(vocabulary.size).fill(undefined);
  const results = merges.map((merge, rank) => {
    const [left = "", right = ""] = typeof merge === "string" ? merge.split(" ") : merge;
    const [first, second] = [vocabulary.get(left), vocabulary.get(right)];
    const result = vocabulary.get(left + right.slice(prefix.length));
    if (first !== undefined && second !== undefined && result !== undefined)
      ranks[first] = (ranks[first] ?? new Map()).set(second, rank);
    return result as number;
  });

  /** `ids` is a linked list, in which a token stays at the place of its first symbol. */
  function mergeAll(ids: number[]): Merged {
    const count = ids.length;
    const next = ids.map((_, place) => place + 1);
    const previous = ids.map((_, place) => place - 1);
    const pairRanks = ids.map(() => -1);
    // Each pair is `rank * count + place`, so that the leftmost of equal ranks comes first.
    const pairs = new MinHeap();
    function rankPair(place: number): void {
      const right = next[place] as number;
      const rank = right < count ? ranks[ids[place] as number]?.get(ids[right] as number) : undefined;
      pairRanks[place] = rank ?? -1;
      if (rank !== undefined) pairs.push(rank * count + place);
    }
    for (let place = 0; place < count; place++) rankPair(place);

    for (let pair = pairs.pop(); pair !== undefined; pair = pairs.pop()) {
      const place = pair % count;
      const rank = pairRanks[place] as number;
      if (ids[place] === MERGED_AWAY || rank * count + place !== pair) continue;
      const right = next[place] as number;
      const after = next[right] as number;
      ids[place] = results[rank] as number;
      ids[right] = MERGED_AWAY;
      next[place] = after;
      if (after < count) previous[after] = place;
      rankPair(place);
      if (place > 0) rankPair(previous[place] as number);
    }
    const starts: number[] = [];
    for (let place = 0; place < count; place = next[place] as number) starts.push(place);
    return { starts, ids: starts.map((place) => ids[place] as number) };
  }

  return (windows, limit) => {
    const symbols: number[] = [];
    const { ids, starts }: Merged = { ids: [], starts: [] };
    const known = new Map<string, Merged>();
    function mergeFrom(start: number): Merged {
      const window = symbols.slice(start);
      if (start === 0) return mergeAll(window);
      const key = window.join();
      const merged = known.get(key) ?? mergeAll(window);
      if (known.size < MAX_KNOWN_WINDOWS) known.set(key, merged);
      return merged;
    }

    for (const window of windows) {
      if (ids.length > limit + UNSURE_TOKENS) return ids.slice(0, -UNSURE_TOKENS);
      symbols.push(...window);
      for (let back = 2; ; back *= 2) {
        const kept = Math.max(ids.length - back, 0);
        const start = starts[kept] ?? 0;
        const merged = mergeFrom(start);
        if (kept > 0 && merged.ids[0] !== ids[kept]) continue;
        ids.length = starts.length = kept;
        for (const id of merged.ids) ids.push(id);
        for (const place of merged.starts) starts.push(start + place);
        break;
      }
    }
    return ids;
  };
}
