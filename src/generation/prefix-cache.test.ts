import { expect, test } from "vitest";
import { noise } from "../../kernels/testing/random.ts";
import { PrefixCache } from "./prefix-cache.ts";

const RING = { kind: "cache", slots: 16, window: 5 };
const count = (length) => Array.from({ length }, (_, index) => index);

function holding(ids, { caches = [{ kind: "cache", slots: 64 }], writtenEnd = ids.length } = {}) {
  const cached = new PrefixCache(caches);
  cached.willWrite(writtenEnd);
  cached.hold(ids);
  return cached;
}

test.for([
  ["a longer prompt keeps all", [1, 2, 3, 4, 5], 3],
  ["the same prompt runs its last token again", [1, 2, 3], 2],
  ["an edited prompt keeps what precedes the edit", [1, 9, 3, 4], 1],
  ["another prompt keeps nothing", [9, 2, 3], 0],
])("%s", ([, prompt, kept]) => {
  expect(holding([1, 2, 3]).rewindFor(prompt)).toBe(kept);
});

test("what a rewind dropped stays dropped", () => {
  const cached = holding([1, 2, 3]);
  cached.rewindFor([1, 9, 9]);
  expect(cached.rewindFor([1, 2, 3, 4])).toBe(1);
});

test("a ring goes back exactly as far as its slots are intact, counting steps past a stop", () => {
  // Positions 24 to 39 are in the ring, and the query at 28 is the first to need no earlier one.
  const rewind = (length) =>
    holding(count(30), { caches: [RING], writtenEnd: 40 }).rewindFor(count(length + 1));
  expect([rewind(28), rewind(27)]).toEqual([28, 0]);
});

test("through any run of requests, a kept prefix has its window in the ring", () => {
  let draws = 0;
  const below = (limit) => Math.floor((noise(0, draws++) / Math.sqrt(12) + 0.5) * limit);
  const cached = new PrefixCache([RING]);
  // A slot holds all the tokens that its keys depend on.
  const slots = [];
  let ids = [];
  let reused = 0;
  for (let request = 0; request < 500; request++) {
    ids = [...ids.slice(0, Math.max(0, ids.length - below(16))), ...count(1 + below(14)).map(() => below(3))];
    const kept = cached.rewindFor(ids);
    for (let position = Math.max(0, kept + 1 - RING.window); position < kept; position++) {
      expect(slots[position % RING.slots]).toBe(ids.slice(0, position + 1).join());
    }
    reused += kept > RING.slots ? 1 : 0;
    const written = [...ids, ...count(below(6)).fill("past the stop")];
    for (let position = kept; position < written.length; position++) {
      slots[position % RING.slots] = written.slice(0, position + 1).join();
    }
    cached.willWrite(written.length);
    cached.hold(ids);
  }
  expect(reused).toBeGreaterThan(100);
});
