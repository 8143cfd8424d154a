/**
 * Continuous batching, as plain data: which sequences run, whose prompt is read next, and which rows decode together.
 * A sequence takes pages as it goes. When there are none, the least urgent one is preempted: it goes back to the
 * queue, and is later recomputed from what the prefix cache still has. The most urgent one thus always advances.
 */
import { ceilDivide, roundUp } from "../../kernels/arithmetic.ts";
import type { Step } from "../../kernels/launch.ts";
import { KEY_TILE } from "../../kernels/resources.ts";
import { type Copy, PageTable } from "./page-table.ts";
import type { Pool, PoolGrowth, Unit } from "./pool.ts";
import { firstBlockSeen, type Match, type PrefixCache } from "./prefix-cache.ts";

export interface Job {
  /** Token ids, and negative keys for the tokens of images. */
  readonly prompt: readonly number[];
  /** The most tokens to add to the prompt. */
  readonly maxTokens: number;
  readonly endTokens: ReadonlySet<number>;
  readonly priority: number;
  /**
   * The slot of the encoder output that the job attends to. Its keys depend on that, so only jobs of one slot
   * share pages.
   */
  readonly crossSlot?: number;
}

export interface Sequence<Own extends Job> {
  readonly job: Own;
  readonly arrival: number;
  /** The prompt, and the tokens that have been read back. */
  ids: readonly number[];
  /**
   * The tokens prefilled so far plus its own. Earliest deadline first lets short prompts pass, but never
   * starves a long one.
   */
  deadline?: number;
  run?: Run<Own>;
}

/** A sequence's time on the GPU, from its admission to its end or its preemption. */
export interface Run<Own extends Job> {
  readonly sequence: Sequence<Own>;
  /** Indexes the GPU's per-sequence buffers, such as the page tables. */
  readonly sequenceSlot: Unit;
  readonly table: PageTable;
  readonly ids: number[];
  /** Prefill takes the tokens before this position, and decode the rest. */
  readonly prefillEnd: number;
  /** Decode stops at this position. */
  readonly end: number;
  /** The position of the next token to submit, if all `guesses` are right. */
  position: number;
  /** The tokens of drafts that are in flight. */
  guesses: number;
  isMidChunk: boolean;
  /** When it was last in a batch. */
  servedAt: number;
}

/** `steps` decode steps of a run, from `position` on at the latest. Each takes `width` rows: one, and those of a draft. */
export interface BatchRow<Own extends Job> {
  readonly run: Run<Own>;
  readonly position: number;
  readonly steps: number;
  readonly width: number;
  /** Whether it has a draft or follows one in flight, so that its positions must be set on the GPU. */
  readonly isDrafted: boolean;
}

/** A pool that must grow. `starved` is a run that cannot go on otherwise even alone, and so fails if the GPU refuses. */
export interface Obstacle<Own extends Job> extends PoolGrowth {
  readonly starved?: Run<Own>;
}

export type Prefill<Own extends Job> =
  | { readonly kind: "admission"; readonly run: Run<Own> }
  | { readonly kind: "chunk"; readonly run: Run<Own>; readonly step: Step };

export interface SchedulerOptions {
  readonly cache: PrefixCache;
  /** A unit for each sequence that may run. */
  readonly sequenceSlots: Pool;
  readonly chunkTokens: number;
  /** The longest sequence that takes the same RoPE frequencies as one of this length. */
  ropeLimit(length: number): number;
  copy(copy: Copy): void;
}

type Rank = Pick<Sequence<Job>, "job" | "arrival" | "deadline">;
const byUrgency = (a: Rank, b: Rank) => a.job.priority - b.job.priority || a.arrival - b.arrival;
const byDeadline = (a: Rank, b: Rank) =>
  a.job.priority - b.job.priority || (a.deadline ?? 0) - (b.deadline ?? 0) || a.arrival - b.arrival;

export class Scheduler<Own extends Job> {
  /** Both are in order of urgency. */
  readonly waiting: Sequence<Own>[] = [];
  readonly running: Run<Own>[] = [];
  readonly #options: SchedulerOptions;
  #arrivals = 0;
  #rowsServed = 0;
  #prefilledTokens = 0;

  constructor(options: SchedulerOptions) {
    this.#options = options;
  }

  get sequences(): Sequence<Own>[] {
    return [...this.running.map(({ sequence }) => sequence), ...this.waiting];
  }

  add(job: Own): Sequence<Own> {
    const sequence = { job, arrival: this.#arrivals++, ids: job.prompt };
    this.#enqueue(sequence);
    return sequence;
  }

  /** Ends a sequence, wherever it is. What it has computed stays in the prefix cache. */
  remove(sequence: Sequence<Own>): void {
    if (sequence.run) this.#stop(sequence.run);
    else if (this.waiting.includes(sequence)) this.waiting.splice(this.waiting.indexOf(sequence), 1);
  }

  /** Preempts every sequence and empties the cache, whose contents are in doubt. */
  restart(): void {
    for (const run of [...this.running]) this.#preempt(run);
    this.#options.cache.clear();
  }

  /** Admits a sequence, or plans a chunk of a prompt, whose end `fit` chooses. Call it between chunks. */
  nextPrefill(fit: (step: Step, job: Own) => Step): Prefill<Own> | Obstacle<Own> | undefined {
    const reading = this.running.filter(({ position, prefillEnd }) => position < prefillEnd);
    const admissible = this.#admissible(reading);
    const [first] = [...reading.map(({ sequence }) => sequence), ...admissible.keys()].sort(byDeadline);
    if (!first) return undefined;
    const { run } = first;
    if (!run) return this.#admit(first, admissible.get(first) as Match);

    const { position, table } = run;
    const stop = table.state ? table.branchPoints.find((point) => point > position) : undefined;
    const tokens = Math.min(stop ?? run.prefillEnd, this.#reach(position)) - position;
    const step = fit({ position, tokens }, first.job);
    const end = position + step.tokens;
    table.slideTo(position);
    const obstacle = this.#growthFor(table.shortfall(end), Number(end === stop)) ?? this.#extend(run, end);
    if (obstacle) return obstacle;
    if (!first.run) return this.nextPrefill(fit);
    run.isMidChunk = true;
    return { kind: "chunk", run, step };
  }

  /** Call once the whole chunk is submitted. */
  finishChunk(run: Run<Own>, { tokens }: Step): void {
    run.isMidChunk = false;
    run.position += tokens;
    this.#prefilledTokens += tokens;
    run.table.commit(run.ids, run.position);
    if (run.table.branchPoints.includes(run.position)) run.table.snapshot();
  }

  /** The runs that have a step to decode, those that have waited longest first. */
  decodable(): Run<Own>[] {
    const runs = this.running.filter((run) => run.position >= run.prefillEnd && this.#roomOf(run) > 0);
    return runs.sort((a, b) => a.servedAt - b.servedAt);
  }

  /**
   * Plans a burst, with at most the `wanted` steps and the `widths` rows for each run. The runs with most steps
   * come first.
   */
  nextBatch(
    wanted: ReadonlyMap<Run<Own>, number>,
    widths?: ReadonlyMap<Run<Own>, number>,
  ): BatchRow<Own>[] | Obstacle<Own> {
    const rows = this.running.flatMap((run) => {
      const { position, guesses } = run;
      run.table.slideTo(position - guesses);
      const room = this.#roomOf(run);
      const width = Math.min(widths?.get(run) ?? 1, room);
      const steps = Math.min(wanted.get(run) ?? 0, Math.floor(room / width));
      return steps > 0 ? { run, position, steps, width, isDrafted: width > 1 || guesses > 0 } : [];
    });
    const pages = rows.reduce(
      (sum, { run, position, steps, width }) => sum + run.table.shortfall(position + steps * width),
      0,
    );
    let obstacle: Obstacle<Own> | undefined = this.#growthFor(pages, 0);
    for (const { run, position, steps, width } of rows)
      if (isLive(run)) obstacle ??= this.#extend(run, position + steps * width);
    if (obstacle) return obstacle;
    const kept = rows.filter(({ run }) => isLive(run));
    for (const { run, steps, width } of kept) {
      run.position += steps * width;
      run.guesses += steps * (width - 1);
      run.servedAt = ++this.#rowsServed;
    }
    return kept.sort((a, b) => b.steps - a.steps);
  }

  /** Takes back the positions of wrong guesses, once a row's steps are known to have given `tokens` tokens. */
  rewindGuesses({ run, steps, width }: BatchRow<Own>, tokens: number): void {
    run.position -= steps * width - tokens;
    run.guesses -= steps * (width - 1);
  }

  /** Adds the tokens that were read back, up to an end token. Returns those, and whether the sequence has ended. */
  accept(run: Run<Own>, picked: readonly number[]): { tokens: number[]; hasEnded: boolean } {
    const { ids, table, sequence } = run;
    const { prompt, maxTokens, endTokens } = sequence.job;
    const ending = picked.findIndex((token) => endTokens.has(token));
    const tokens = picked.slice(0, ending < 0 ? undefined : ending + 1);
    ids.push(...tokens);
    table.commit(ids, ids.length - 1);
    // The sampler froze the recurrent state at the end token, whatever steps were queued past it.
    if (ending >= 0) run.position = ids.length - 1;
    const hasEnded = ending >= 0 || ids.length === prompt.length + maxTokens;
    if (hasEnded) this.#stop(run);
    // LongRoPE switches to its other frequencies here, which changes every key.
    else if (ids.length > run.end) this.#preempt(run);
    return { tokens, hasEnded };
  }

  /** The waiting sequences that could start now, with their matches. None overtakes one that waits for memory. */
  #admissible(reading: readonly Run<Own>[]): Map<Sequence<Own>, Match> {
    const { cache, sequenceSlots, ropeLimit } = this.#options;
    const admissible = new Map<Sequence<Own>, Match>();
    for (const sequence of this.waiting.slice(
      0,
      Math.min(sequenceSlots.available, cache.states?.available ?? Infinity),
    )) {
      const { ids } = sequence;
      const match = cache.match(ids, sequence.job.crossSlot ?? ropeLimit(ids.length));
      if (this.running.length > 0 && !this.#hasRoom(sequence, match, reading)) break;
      if (reading.some((run) => isWorthWaitingFor(run, sequence, match))) continue;
      sequence.deadline ??= this.#prefilledTokens + ids.length - match.length;
      admissible.set(sequence, match);
    }
    return admissible;
  }

  /** Whether a prompt fits beside those that are being read, with a page left for each running sequence to grow into. */
  #hasRoom({ ids }: Sequence<Own>, match: Match, reading: readonly Run<Own>[]): boolean {
    return this.#options.cache.groups.every((group, index) => {
      const pagesFor = ({ length }: readonly number[]) =>
        Math.min(group.pagesPerSequence, ceilDivide(length, KEY_TILE));
      let needed = pagesFor(ids) + this.running.length;
      for (const run of reading) needed += Math.max(0, pagesFor(run.ids) - run.table.heldIn(index));
      // A whole page that a running sequence holds costs nothing more.
      const firstRead = KEY_TILE * firstBlockSeen(match.length, group);
      for (let block = match.block; block.parent && block.start >= firstRead; block = block.parent)
        if (block.start + KEY_TILE <= match.length && block.pages[index]?.users) needed--;
      return needed <= group.pool.available;
    });
  }

  #admit(sequence: Sequence<Own>, match: Match): Prefill<Own> | PoolGrowth {
    const { cache, sequenceSlots, ropeLimit, copy } = this.#options;
    // Demoted pages do not count as free here, since the match may be about to reuse them.
    const growth = sequenceSlots.growthFor(1) ?? this.#growthFor(1, 1, { mayRecycle: false });
    if (growth) return growth;
    const ids = [...sequence.ids];
    const { prompt, maxTokens } = sequence.job;
    const followers = this.waiting.slice(0, sequenceSlots.limit);
    const sharedLengths = [match.shared, ...followers.map((other) => commonLength(ids, other.ids))];
    const imagesEnd = ids.findLastIndex((id) => id < 0) + 1;
    const run: Run<Own> = {
      sequence,
      sequenceSlot: sequenceSlots.take(),
      table: new PageTable(cache, match, { promptLength: ids.length, imagesEnd, sharedLengths, copy }),
      ids,
      prefillEnd: ids.length - 1,
      end: Math.min(prompt.length + maxTokens - 1, ropeLimit(ids.length)),
      position: match.length,
      guesses: 0,
      isMidChunk: false,
      servedAt: 0,
    };
    this.remove(sequence);
    Object.assign(sequence, { ids, run });
    this.running.push(run);
    this.running.sort((a, b) => byUrgency(a.sequence, b.sequence));
    return { kind: "admission", run };
  }

  /** A step may end here at the latest, so that a window and the step fit in `pagesPerSequence`. */
  #reach(position: number): number {
    return position - (position % KEY_TILE) + roundUp(this.#options.chunkTokens, KEY_TILE);
  }

  /** The positions that a run may take now. Its window must hold whether the guesses in flight are right or wrong. */
  #roomOf({ position, guesses, end }: Run<Own>): number {
    return Math.min(end, this.#reach(position - guesses)) - position;
  }

  #growthFor(pages: number, slots: number, options = { mayRecycle: true }): PoolGrowth | undefined {
    const { groups, states } = this.#options.cache;
    return groups.map(({ pool }) => pool.growthFor(pages, options)).find(Boolean) ?? states?.growthFor(slots);
  }

  /** Gives a run its pages up to `end`, and preempts others for them, or else the run itself. */
  #extend(run: Run<Own>, end: number): Obstacle<Own> | undefined {
    const { table } = run;
    const findShort = () =>
      this.#options.cache.groups.find(({ pool }) => pool.available < table.shortfall(end))?.pool;
    for (let pool = findShort(); pool; pool = findShort()) {
      if (this.running.length === 1) return { kind: "growth", pool, units: pool.nextSize, starved: run };
      this.#preempt(this.running.at(-1) as Run<Own>);
      if (!isLive(run)) return undefined;
    }
    table.extendTo(end);
    return undefined;
  }

  #preempt(run: Run<Own>): void {
    this.#stop(run);
    this.#enqueue(run.sequence);
  }

  #stop(run: Run<Own>): void {
    const { ids, position, table, sequenceSlot, sequence } = run;
    table.commit(ids, Math.min(position, ids.length));
    table.close(!run.isMidChunk && position === table.length);
    this.#options.sequenceSlots.drop(sequenceSlot);
    this.running.splice(this.running.indexOf(run), 1);
    sequence.run = undefined;
  }

  #enqueue(sequence: Sequence<Own>): void {
    this.waiting.splice(
      this.waiting.findLastIndex((other) => byUrgency(other, sequence) < 0) + 1,
      0,
      sequence,
    );
  }
}

/** Whether a run that is no less urgent is about to write a page or more of a waiting prompt. */
function isWorthWaitingFor(run: Run<Job>, { job, ids }: Sequence<Job>, { shared }: Match): boolean {
  if (run.sequence.job.priority > job.priority || run.sequence.job.crossSlot !== job.crossSlot) return false;
  return Math.min(commonLength(ids, run.ids), run.prefillEnd, ids.length - 1) >= shared + KEY_TILE;
}

function commonLength(a: readonly number[], b: readonly number[]): number {
  const difference = a.findIndex((token, index) => token !== b[index]);
  return difference < 0 ? a.length : difference;
}

/** False once a run has ended or was preempted. Its results that are still in flight are then dropped. */
export const isLive = <Own extends Job>(run: Run<Own>): boolean => run.sequence.run === run;
