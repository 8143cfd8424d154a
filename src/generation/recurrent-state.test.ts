/** On a stand-in state that is the list of all tokens it took in. */
import { expect, test } from "vitest";
import { PrefixCache } from "./prefix-cache.ts";
import { RecurrentState } from "./recurrent-state.ts";
import { seeded } from "./testing/runners.ts";

const run = (length, first = 0) => Array.from({ length }, (_, index) => first + index);

/** Gives a function that serves a request as the runner does, and says how many tokens it kept. */
function server() {
  let live = [];
  const slots = [];
  const state = new RecurrentState({
    save(slot) {
      expect(slot).toBeLessThan(3);
      slots[slot] = live;
    },
    restore(slot) {
      live = slots[slot];
    },
  });
  const cached = new PrefixCache([], state);
  const advance = (ids, end) => {
    const { position } = state;
    live = [...(position === 0 ? [] : live), ...ids.slice(position, end)];
    cached.willWrite(end);
  };
  return (prompt, { reply = [], pastStop = 0 } = {}) => {
    const shared = cached.sharedWith(prompt);
    const kept = cached.rewindFor(prompt);
    for (const stop of state.stopsUpTo(prompt.length - 1, shared)) {
      advance(prompt, stop);
      state.snapshot();
    }
    const ids = [...prompt, ...reply];
    advance(ids, ids.length);
    expect(live.join()).toBe(ids.join());
    advance([...ids, ...Array(pastStop).fill("past the stop")], ids.length + pastStop);
    cached.hold(ids);
    return kept;
  };
}

const PROMPT = run(100);
const REPLY = run(30, 500);

test.for([
  ["a turn that keeps the reply", [...PROMPT, ...REPLY, 7, 7], 0, 130],
  ["a turn that keeps a reply which steps ran past", [...PROMPT, ...REPLY, 7, 7], 5, 99],
  ["a turn that rewrites the reply", [...PROMPT, 7, 7], 0, 99],
  ["a turn that rewrites the prompt's end", [...run(96), 7, 7], 0, 83],
  ["the same prompt", PROMPT, 0, 99],
  ["a prompt that parts from it early", [...run(50), 7, 7], 0, 0],
])("%s", ([, next, pastStop, kept]) => {
  const serve = server();
  serve(PROMPT, { reply: REPLY, pastStop });
  expect(serve(next)).toBe(kept);
});

test("a system prompt is kept from its third use on", () => {
  const serve = server();
  const kept = run(6).map((user) => serve([...run(80), ...run(40, 1000 * (user + 1))], { reply: REPLY }));
  expect(kept).toEqual([0, 0, 80, 80, 80, 80]);
});

test("the last question can be edited, again and again", () => {
  const serve = server();
  serve(PROMPT, { reply: REPLY });
  const kept = run(3).map((edit) => serve([...run(96), ...run(40, 1000 * (edit + 1))], { reply: REPLY }));
  expect(kept).toEqual([83, 83, 83]);
});

test("through any run of requests, the state is that of the sequence", () => {
  const below = seeded(1);
  const serve = server();
  const tokens = (count) => run(count).map(() => below(3));
  let ids = [];
  let reused = 0;
  for (let request = 0; request < 1000; request++) {
    const dropped = below([1, 20, 200][below(3)]);
    const prompt = [...ids.slice(0, Math.max(0, ids.length - dropped)), ...tokens(1 + below(40))];
    const reply = tokens(below(12));
    reused += serve(prompt, { reply, pastStop: below(2) * below(6) }) > 0 ? 1 : 0;
    ids = [...prompt, ...reply];
  }
  expect(reused).toBeGreaterThan(500);
});
