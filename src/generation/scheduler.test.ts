/** The scheduler, the page tables and the prefix cache, on simulated memory. */
import { describe, expect, test } from "vitest";
import { seededRandom } from "../text/grammar/testing/walks.ts";
import { END, replyTo, simulateMemory } from "./testing/simulated-memory.ts";

/** Texts of different names differ from their first token on. */
const text = (name, length) => Array.from({ length }, (_, index) => 1000 * (name + 1) + (index % 7));
const turnAfter = ({ prompt, tokens }, added = 10) => [...prompt, ...tokens, ...text(99, added)];
const pagesUsed = ({ cache }) => cache.groups.map(({ pool }) => pool.capacity - pool.free);

const MODELS = {
  "full attention": {},
  "windows beside full attention": { windows: [Infinity, 24, 130] },
  "windows alone": { windows: [65] },
  "recurrent state": { states: 24 },
  "recurrent state alone": { windows: [], states: 24 },
};

describe.for(Object.entries(MODELS))("with %s", ([, model]) => {
  test.for([
    ["room to spare", {}],
    ["a tight pool", { spare: 0, states: model.states && 4, chunkTokens: 64 }],
    ["a small pool and LongRoPE", { spare: 5, states: model.states && 7, longAfter: 200 }],
  ])(
    "and %s, seeded mixes of arrivals, forks, drafts and aborts get their own replies, and nothing leaks",
    ([, memory]) => {
      for (let seed = 1; seed <= 8; seed++) {
        const random = seededRandom(seed);
        const below = (limit) => Math.floor(random() * limit);
        const simulation = simulateMemory({ ...model, ...memory, context: 512 });
        const { scheduler, add, prefill, decode, readBack } = simulation;
        const jobs = [];
        function arrive() {
          const earlier = jobs[below(jobs.length + 2)];
          const history = earlier ? [...earlier.prompt, ...earlier.tokens] : [];
          const kept = history.slice(0, below(2) ? undefined : below(history.length + 1));
          const prompt = [...kept, ...text(below(3), below(4) ? below(70) : below(300))].slice(0, 440);
          const options = {
            maxTokens: 1 + below(72),
            endTokens: new Set(below(2) ? [END] : []),
            priority: below(3),
          };
          for (let forks = below(5) ? 1 : 3; forks > 0 && prompt.length > 0; forks--)
            jobs.push(add(prompt, options).job);
        }
        function abort() {
          const sequence = scheduler.sequences[below(12)];
          if (sequence)
            scheduler.remove(
              Object.assign(sequence, { job: Object.assign(sequence.job, { isAborted: true }) }),
            );
        }
        for (let event = 0; event < 1500; event++) {
          const kind = below(100);
          if (kind < 4) arrive();
          else if (kind < 6) abort();
          else if (kind < 45) prefill();
          else if (kind < 70) decode(1 + below(20), seed % 2 && below(3) ? below : undefined);
          else if (kind < 99 || below(5)) readBack(below(8));
          else scheduler.restart();
        }
        simulation.finish();
        for (const job of jobs)
          expect(job.tokens, `seed ${seed}`).toEqual(
            replyTo(job).slice(0, job.isAborted && job.tokens.length),
          );
        if (memory.spare !== 0) expect(simulation.counts.mostRows).toBeGreaterThan(1);
        for (const pool of simulation.pools) expect(pool.inUse, pool.name).toBe(0);
        simulation.cache.clear();
        for (const pool of simulation.pools) expect(pool.free, pool.name).toBe(pool.capacity);
      }
    },
  );

  test("four conversations that take turns all stay cached", () => {
    const { ask } = simulateMemory(model);
    let turns = [0, 1, 2, 3].map((name) => ask(text(name, 300), { maxTokens: 20 }));
    for (let round = 0; round < 10; round++) {
      turns = turns.map((before) => {
        const job = ask(turnAfter(before), { maxTokens: 20 });
        expect(job.cachedTokens).toBe(before.prompt.length + 19);
        return job;
      });
    }
  });

  test("one busy conversation does not evict a quiet one", () => {
    const { ask } = simulateMemory({ ...model, spare: 20, states: model.states && 10 });
    const quiet = ask(text(0, 200), { maxTokens: 20 });
    let busy = ask(text(1, 200));
    for (let turn = 0; turn < 20; turn++) busy = ask(turnAfter(busy, 25), { maxTokens: 10 });
    expect(ask(turnAfter(quiet)).cachedTokens).toBe(219);
  });

  test("choices read their prompt once, and decode together", () => {
    const { add, finish, counts } = simulateMemory(model);
    for (let choice = 0; choice < 8; choice++) add(text(0, 700), { maxTokens: 100 });
    finish();
    expect(counts).toMatchObject({ prefilled: 699, mostRows: 8 });
  });

  test("requests that come together read their system prompt once", () => {
    const { add, finish, counts } = simulateMemory(model);
    for (let name = 1; name <= 6; name++) add([...text(0, 600), ...text(name, 301)]);
    finish();
    expect(counts.prefilled).toBe(600 + 6 * 300);
  });

  test("questions on several documents read the system prompt once, and each document once", () => {
    const { add, finish, counts } = simulateMemory(model);
    for (let document = 1; document <= 10; document++)
      for (const question of [11, 12]) add([...text(0, 600), ...text(document, 100), ...text(question, 31)]);
    finish();
    expect(counts.prefilled).toBe(600 + 10 * (100 + 2 * 30));
  });

  test("of three nested prefixes, the middle one is read twice at most", () => {
    const { add, finish, counts } = simulateMemory(model);
    const [system, document] = [text(0, 300), text(1, 200)];
    for (const section of [2, 3, 4])
      for (const question of [11, 12])
        add([...system, ...document, ...text(section, 100), ...text(question, 31)]);
    add([...system, ...text(11, 31)]);
    finish();
    expect(counts.prefilled).toBeLessThanOrEqual(300 + 2 * 200 + 3 * 100 + 7 * 30);
  });

  test("a prompt may branch off anywhere in one that is still being read", () => {
    for (let steps = 2; steps < 30; steps++) {
      for (let shared = 6; shared < 64 * steps && shared < 1000; shared += 64) {
        const { add, prefill, finish } = simulateMemory(model);
        add(text(0, 1000));
        for (let step = 0; step < steps; step++) prefill();
        const { job } = add([...text(0, shared), ...text(1, 5)]);
        finish();
        expect(job.tokens).toEqual(replyTo(job));
      }
    }
  });

  test("a system prompt is shared, from the third request on at the latest", () => {
    const { ask } = simulateMemory(model);
    const cached = [1, 2, 3, 4].map((name) => ask([...text(0, 300), ...text(name, 50)]).cachedTokens);
    expect(cached).toEqual([0, model.states ? 0 : 300, 300, 300]);
  });

  test("1,000 queued requests leave a cache that its pools bound", () => {
    const { add, finish, cache } = simulateMemory({ ...model, spare: 10 });
    const jobs = Array.from({ length: 1000 }, (_, name) => add(text(name, 70), { maxTokens: 3 }).job);
    finish();
    expect(jobs.map(({ tokens }) => tokens)).toEqual(jobs.map(replyTo));
    const blocksFrom = ({ children }) => [...children].reduce((sum, child) => sum + 1 + blocksFrom(child), 0);
    expect(blocksFrom(cache.match([1], Infinity).block)).toBeLessThanOrEqual(2 * 26);
  });
});

describe("the order", () => {
  const orderOf = (sequences) => sequences.map(({ job }) => job.admittedAs);

  test("is by priority and then by arrival, if one runs at a time", () => {
    const { add, finish, counts } = simulateMemory({ concurrency: 1 });
    const sequences = [0, 1, 0, -5, 0].map((priority, name) =>
      add(text(name, 500 - 100 * name), { priority }),
    );
    finish();
    expect([orderOf(sequences), counts.mostRows]).toEqual([[1, 4, 2, 0, 3], 1]);
  });

  test.for([
    ["a short prompt", 20, 0, true],
    ["a long and urgent one", 1000, -1, true],
    ["no other long one", 1000, 0, false],
    ["no short one that is less urgent", 20, 1, false],
  ])("lets %s in between the chunks of a long prompt", ([, length, priority, overtakes]) => {
    const { add, prefill, finish, counts } = simulateMemory();
    const long = add(text(0, 1000));
    while (counts.prefilled < 200) prefill();
    const other = add(text(1, length), { priority });
    finish();
    expect(other.job.endedAt < long.job.endedAt).toBe(overtakes);
  });

  test("does not starve a long prompt among endless short ones", () => {
    const { add, prefill, decode, readBack, scheduler } = simulateMemory();
    const long = add(text(0, 1000));
    for (let name = 1; name < 1000 && !long.job.endedAt; name++) {
      if (scheduler.waiting.length < 2) add(text(name, 20));
      for (const step of [prefill, decode, readBack]) step();
    }
    expect(long.job.endedAt).toBeLessThan(2100);
  });
});

describe("memory", () => {
  test("choices share all full pages of their prompt", () => {
    const simulation = simulateMemory();
    for (let choice = 0; choice < 4; choice++) simulation.add(text(0, 650), { maxTokens: 30 });
    simulation.finish();
    expect([pagesUsed(simulation), simulation.counts.copies]).toEqual([[10 + 4], 3]);
  });

  test("requests that arrive while their system prompt is being read wait for it, though they are shorter", () => {
    const { add, prefill, finish, counts } = simulateMemory();
    for (let name = 1; name <= 6; name++) {
      add([...text(0, 900), ...text(name, 70 - 10 * name)]);
      for (let step = 0; step < 3; step++) prefill();
    }
    finish();
    expect(counts.prefilled).toBeLessThan(900 + 210 + 64);
  });

  test("a long prompt alone takes few more pages of a window than one sequence needs", () => {
    const { ask, cache } = simulateMemory({ windows: [65], context: 4096 });
    ask(text(0, 4000));
    expect(cache.groups[0].pool.capacity).toBeLessThanOrEqual(3 * cache.groups[0].pagesPerSequence);
  });

  test("a chat's next turn writes on in its last page", () => {
    const simulation = simulateMemory();
    simulation.ask(turnAfter(simulation.ask(text(0, 70), { maxTokens: 9 })));
    expect([pagesUsed(simulation), simulation.counts.copies]).toEqual([[2], 0]);
  });

  test("the least recently used conversation is evicted, from its end", () => {
    const { ask } = simulateMemory({ context: 512, spare: 0 });
    for (const name of [0, 1, 0, 2]) ask(text(name, 192));
    expect(ask(text(0, 192)).cachedTokens).toBe(191);
    expect(ask(text(1, 192)).cachedTokens).toBe(64);
  });

  test("requests that each fill the context all finish, and the most urgent is never recomputed", () => {
    const { add, finish, counts, scheduler, prefill, decode, readBack } = simulateMemory({
      context: 512,
      spare: 0,
    });
    const sequences = [0, 1, 2].map((name) => add(text(name, 12), { maxTokens: 500 }));
    const runs = new Set();
    while (!sequences[0].job.endedAt) {
      for (const step of [prefill, decode, readBack]) step();
      if (scheduler.running[0]?.sequence === sequences[0]) runs.add(scheduler.running[0]);
    }
    finish();
    expect(runs.size).toBe(1);
    expect(counts.admissions).toBeGreaterThan(3);
    for (const { job } of sequences) expect(job.tokens).toEqual(replyTo(job));
  });

  test("a long prompt leaves the windows of other conversations alone", () => {
    const { ask } = simulateMemory({ windows: [65], spare: 4 });
    const other = ask(text(0, 300), { maxTokens: 5 });
    ask(text(1, 1000));
    expect(ask(turnAfter(other)).cachedTokens).toBe(304);
  });
});
