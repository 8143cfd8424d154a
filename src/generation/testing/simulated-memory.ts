/**
 * Drives a scheduler with no GPU. A page holds, for each position, a hash of the tokens up to it, and so does a slot of
 * state. Every step checks all that it reads, so a page that is shared, evicted or copied wrongly throws.
 */
import { scramble } from "../../../kernels/arithmetic.ts";
import { Pool } from "../pool.ts";
import { PrefixCache } from "../prefix-cache.ts";
import { isLive, Scheduler } from "../scheduler.ts";

export const END = 0;
const hashOf = (before, token) => scramble(before * 31 + token);
const tokenAfter = (hash) => (hash >>> 8) % 40;

/** What the simulated model says, whatever its company. */
export function replyTo({ prompt, maxTokens, endTokens }) {
  const tokens = [];
  let hash = prompt.reduce(hashOf, 0);
  while (tokens.length < maxTokens && !endTokens.has(tokens.at(-1))) {
    tokens.push(tokenAfter(hash));
    hash = hashOf(hash, tokens.at(-1));
  }
  return tokens;
}

/** `spare` is how many pages each pool has beyond one sequence's, and `states` how many slots there are. */
export function simulateMemory({
  windows = [Infinity],
  states = 0,
  spare = 100,
  concurrency = 8,
  context = 1024,
  chunkTokens = 128,
  longAfter = Infinity,
} = {}) {
  const pool = (name, limit, enough) => new Pool({ name, capacity: 1, limit, enough });
  const groups = windows.map((window) => {
    const pagesPerSequence = Math.min(context / 64, Math.ceil((window - 1) / 64) + chunkTokens / 64);
    return {
      window,
      pagesPerSequence,
      pool: pool(`window ${window}`, pagesPerSequence + spare, pagesPerSequence),
    };
  });
  const cache = new PrefixCache(groups, states ? pool("states", states) : undefined);
  const slots = pool("sequences", concurrency);
  const pools = [slots, ...groups.map((group) => group.pool), ...(states ? [cache.states] : [])];
  const memory = new Map(pools.map(({ name }) => [name, []]));
  const unit = ({ name, capacity }, index) => {
    if (!(index < capacity)) throw new Error(`Unit ${index} of ${name} is past its buffer.`);
    memory.get(name)[index] ??= [];
    return memory.get(name)[index];
  };
  const counts = { copies: 0, prefilled: 0, admissions: 0, mostRows: 0 };
  const ropeLimit = (length) => (length > longAfter ? Infinity : longAfter);
  function copy({ pool: name, source, destination }) {
    counts.copies++;
    memory.get(name)[destination] = [...memory.get(name)[source]];
  }
  const scheduler = new Scheduler({ cache, sequenceSlots: slots, chunkTokens, ropeLimit, copy });

  /** Writes these positions and then reads for each, as a chunk does. `hashes` holds the sequence's. */
  function compute(run, start, end, { hashes, isFrozen }) {
    const variant = ropeLimit(run.prefillEnd + 1);
    for (const [index, group] of groups.entries()) {
      const entries = run.table.entriesOf(index);
      const page = (position) => unit(group.pool, entries[position >> 6]);
      for (let at = start; at < end; at++) page(at)[at % 64] = `${hashes[at]} ${variant}`;
      // Flash attention reads from the start of a page.
      for (let at = Math.max(0, start + 1 - group.window) & ~63; at < end; at++)
        if (page(at)[at % 64] !== `${hashes[at]} ${variant}`)
          throw new Error(`Wrong key at ${at} in ${group.pool.name}.`);
    }
    if (!states || isFrozen) return;
    const state = unit(cache.states, run.table.state.index);
    if (start > 0 && state[0] !== hashes[start - 1]) throw new Error(`Wrong state at ${start}.`);
    state[0] = hashes[end - 1];
  }

  const onGpu = new WeakMap();
  const inFlight = [];
  let chunk;
  function overcome(obstacle) {
    if (obstacle.starved) throw new Error("A sequence starved.");
    obstacle.pool.capacity = obstacle.units;
  }

  /** A chunk takes two calls, so that decode and aborts may come in the middle. */
  function prefill() {
    if (chunk && isLive(chunk.run)) {
      scheduler.finishChunk(chunk.run, chunk.step);
      chunk = undefined;
      return;
    }
    chunk = undefined;
    const next = scheduler.nextPrefill((step) => ({ ...step, tokens: Math.min(step.tokens, chunkTokens) }));
    if (next?.kind === "admission") {
      const { run } = next;
      let hash = 0;
      onGpu.set(run, { hashes: run.ids.map((token) => (hash = hashOf(hash, token))) });
      run.sequence.job.cachedTokens ??= run.position;
      run.sequence.job.admittedAs ??= counts.admissions;
      counts.admissions++;
    } else if (next?.kind === "chunk") {
      chunk = next;
      counts.prefilled += next.step.tokens;
      compute(next.run, next.step.position, next.step.position + next.step.tokens, onGpu.get(next.run));
    } else if (next) overcome(next);
  }

  /** `below` draws the width of each run's drafts, and how many guesses of each are right. */
  function decode(steps = 5, below = () => 0) {
    const runs = scheduler.decodable();
    if (runs.length === 0) return;
    const widths = new Map(runs.map((run) => [run, states ? 1 : 1 + below(8)]));
    const rows = scheduler.nextBatch(new Map(runs.map((run) => [run, steps])), widths);
    if (!Array.isArray(rows)) return overcome(rows);
    counts.mostRows = Math.max(counts.mostRows, rows.length);
    for (const row of rows) {
      const { run, steps, width } = row;
      const own = onGpu.get(run);
      const tokens = [];
      if (!row.isDrafted && row.position !== own.hashes.length - 1) throw new Error("Wrong position.");
      for (let step = 0; step < steps; step++) {
        const position = own.hashes.length - 1;
        const known = position + 1 + below(width);
        while (own.hashes.length <= known) {
          tokens.push(tokenAfter(own.hashes.at(-1)));
          own.hashes.push(hashOf(own.hashes.at(-1), tokens.at(-1)));
        }
        // The rows of wrong guesses write keys that belong to no sequence.
        compute(run, position, position + width, { ...own, hashes: own.hashes.slice(0, known) });
        own.isFrozen ||= run.sequence.job.endTokens.has(tokens.at(-1));
      }
      inFlight.push({ row, run, tokens });
    }
  }

  function readBack(count = Infinity) {
    for (const { row, run, tokens: picked } of inFlight.splice(0, count)) {
      if (!isLive(run)) continue;
      scheduler.rewindGuesses(row, picked.length);
      const { tokens, hasEnded } = scheduler.accept(run, picked);
      run.sequence.job.tokens.push(...tokens);
      if (hasEnded) run.sequence.job.endedAt = counts.prefilled;
    }
  }

  function add(prompt, options) {
    return scheduler.add({ prompt, maxTokens: 1, endTokens: new Set(), priority: 0, tokens: [], ...options });
  }

  function finish() {
    for (let rounds = 0; scheduler.running.length + scheduler.waiting.length > 0; rounds++) {
      if (rounds > 1e5) throw new Error("No progress.");
      for (const step of [prefill, decode, readBack]) step();
    }
  }

  /** Runs one request to its end, and gives its job. */
  function ask(prompt, options) {
    const { job } = add(prompt, options);
    finish();
    return job;
  }
  return { scheduler, cache, pools, counts, add, ask, prefill, decode, readBack, finish };
}
