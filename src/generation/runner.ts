/**
 * The generation loop. It keeps the GPU's queue full with what the scheduler plans, and alternates slices of a prompt
 * with bursts of decode. Prefill takes all of a prompt except its last token, which starts decode. Each decode step
 * leaves its tokens on the GPU, so steps queue up ahead of readback.
 */
import { clamp } from "../../kernels/arithmetic.ts";
import type { Step } from "../../kernels/launch.ts";
import { PICKED_SLOTS } from "../../kernels/sample/sample.ts";
import { ShaderLMError } from "../error.ts";
import type { Readback } from "../gpu/readback.ts";
import type { ModelProfile } from "../runtime/info.ts";
import { type Slice, SubmissionQueue } from "../runtime/submission-queue.ts";
import { NotStarted } from "../runtime/turns.ts";
import { Pool } from "./pool.ts";
import { PrefixCache } from "./prefix-cache.ts";
import type { GenerationPrograms } from "./programs.ts";
import { type BatchRow, isLive, type Obstacle, type Run, Scheduler, type Sequence } from "./scheduler.ts";
import { firstPick, type PickedJob, pickersOf, StepEncoder } from "./step-encoder.ts";
import type { GenerationRequest, TokenGenerator } from "./types.ts";

interface Request extends PickedJob {
  /** Undefined if it wants logits. */
  readonly generation: GenerationRequest | undefined;
  admission?: { readonly admittedAtMs: number; cachedTokens: number };
  resolve(logits?: Float32Array<ArrayBuffer>): void;
  reject(error: unknown): void;
}

type Batch = readonly BatchRow<Request>[];

/** A submission failed. Its runs fail with it, and all others are recomputed. */
class SubmissionError extends Error {
  readonly runs: readonly Run<Request>[];

  constructor(cause: unknown, runs: readonly Run<Request>[]) {
    super("", { cause });
    this.runs = runs;
  }
}

export class Runner implements TokenGenerator {
  readonly programs: GenerationPrograms;
  readonly cache: PrefixCache;
  readonly #scheduler: Scheduler<Request>;
  readonly #encoder: StepEncoder;
  /** A submission's result hands out what it read back. */
  readonly #queue: SubmissionQueue<() => void>;
  readonly #picked: Readback;
  #working: Promise<void> | undefined;
  #chunk: { run: Run<Request>; step: Step; slices: Iterator<Slice, undefined>; isFed?: boolean } | undefined;
  /** A batch whose forward pass is submitted, and whose sampler waits for masks. */
  #unsampled: Batch | undefined;
  #isReadingLogits = false;
  /** How many more submissions' worth of prefill may go before the next burst of decode. */
  #prefillCredit = 0;
  #allocationError: unknown;

  constructor(programs: GenerationPrograms) {
    const { compiled, executor, pacer, capacity, pageTables } = programs;
    const pool = (name: string) =>
      new Pool({ name, capacity: executor.unitsOf(name), limit: capacity.get(name) ?? 0 });
    const groups = pageTables.map(({ name, window, pages }) => ({
      pool: pool(name),
      window,
      pagesPerSequence: pages,
    }));
    const ropeLimits = compiled.resources.flatMap(
      (each) => (each.kind === "rope" && each.rope.long?.after) || [],
    );
    this.programs = programs;
    this.cache = new PrefixCache(groups, capacity.has("states") ? pool("states") : undefined);
    this.#encoder = new StepEncoder(programs);
    this.#scheduler = new Scheduler({
      cache: this.cache,
      slots: pool("sequences"),
      chunkTokens: compiled.options.chunkTokens,
      ropeLimit: (length) => Math.min(...ropeLimits.filter((limit) => limit >= length)),
      copy: this.#encoder.copy,
    });
    this.#queue = new SubmissionQueue(executor.device, pacer);
    this.#picked = executor.readbackOf(programs.buffers.picked);
  }

  logits(prompt: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>> {
    const job = { prompt, maxTokens: 1, endTokens: new Set<number>(), priority: 0, generation: undefined };
    return this.#request(job, signal) as Promise<Float32Array<ArrayBuffer>>;
  }

  async generate(generation: GenerationRequest): Promise<void> {
    const { prompt, maxTokens, endTokens, priority = 0, signal } = generation;
    await this.#request({ prompt, maxTokens, endTokens, priority, generation }, signal);
  }

  async standAside(): Promise<void> {
    await this.#working;
    if (this.cache.states) this.#restart();
  }

  async profile(signal?: AbortSignal): Promise<ModelProfile> {
    await this.#working;
    this.#restart();
    return (await import("./profile.ts")).profile(this.programs, signal);
  }

  #request(job: Omit<Request, "resolve" | "reject">, signal: AbortSignal | undefined) {
    let abort = () => {};
    return new Promise<Float32Array<ArrayBuffer> | undefined>((resolve, reject) => {
      signal?.throwIfAborted();
      const sequence = this.#scheduler.add({ ...job, resolve, reject });
      abort = () => this.#fail(sequence, signal?.reason);
      signal?.addEventListener("abort", abort);
      this.#working ??= this.#work();
    }).finally(() => signal?.removeEventListener("abort", abort));
  }

  async #work(): Promise<void> {
    const { running, waiting } = this.#scheduler;
    // Requests that are made together are all in the queue before the first is admitted.
    await undefined;
    while (running.length + waiting.length > 0 || !this.#queue.isEmpty) {
      try {
        if (!this.#queue.isFull && (await this.#advance())) continue;
        (await this.#queue.finishOldest())?.();
      } catch (error) {
        await this.#queue.settle();
        this.#recover(error);
      }
    }
    this.#working = undefined;
  }

  /** Does the next thing, or returns false if all waits for the GPU. */
  async #advance(): Promise<boolean> {
    if (this.#unsampled) return this.#sampleWithMasks(this.#unsampled);
    await this.#reservePositions();
    if (this.#prefillCredit > 0) return (await this.#prefill()) || this.#decode();
    return (await this.#decode()) || this.#prefill();
  }

  async #prefill(): Promise<boolean> {
    const { executor, pacer, prefill } = this.programs;
    if (!this.#chunk || !isLive(this.#chunk.run)) {
      this.#chunk = undefined;
      const next = this.#scheduler.nextPrefill((step) =>
        this.#queue.longestStep(prefill, step, pacer.chunkLimit()),
      );
      if (!next) return false;
      if (next.kind === "admission") return this.#start(next.run);
      if (next.kind !== "chunk") return this.#overcome(next);
      this.#chunk = { ...next, slices: this.#queue.slicesOf(prefill, next.step) };
    }
    const chunk = this.#chunk;
    const { run, step, slices } = chunk;
    // A model with no state has an empty prefill.
    const { record = () => {}, flops = 0, isLast = true } = slices.next().value ?? {};
    const done = executor.device.run((encoder) => {
      if (!chunk.isFed) this.#encoder.feedChunk(run, step);
      chunk.isFed = true;
      record(encoder);
    });
    this.#prefillCredit -= flops / pacer.budget("prefill");
    if (isLast) {
      this.#scheduler.finishChunk(run, step);
      this.#chunk = undefined;
    }
    this.#track([run], pacer.measure("prefill", flops, done));
    return true;
  }

  async #start(run: Run<Request>): Promise<true> {
    const { sampler } = this.programs;
    const { job } = run.sequence;
    job.admission ??= { admittedAtMs: performance.now(), cachedTokens: run.position };
    job.admission.cachedTokens = Math.min(job.admission.cachedTokens, run.position);
    this.#encoder.start(run);
    if (job.generation) {
      job.picker ??= sampler.pickerFor({
        ...job.generation,
        freezingTokens: this.cache.states && job.endTokens,
      });
      await sampler.compile(job.picker.stages);
    }
    return true;
  }

  /** Submits a burst of decode steps. */
  async #decode(): Promise<boolean> {
    const { executor, pacer, decode } = this.programs;
    const { running } = this.#scheduler;
    const constrained = running.filter(isConstrained).length;
    // A mask depends on the previous token, but only the sampler needs it. So if no other request would be held up,
    // the forward pass goes first, and runs while that token is read back and the mask is made.
    const masksLater = constrained === running.length && constrained <= decode.maxRows && !this.#chunk;
    const runs = this.#chooseRuns(masksLater);
    const [first] = runs;
    if (!first) return false;

    // A constrained row takes one step a burst, so bursts are then short. So is one with a first token.
    const budget = pacer.budget("decode", constrained > 0 ? 0 : undefined);
    const hasFirstToken = runs.some(({ position, prefillEnd }) => position === prefillEnd);
    const steps = hasFirstToken ? 1 : clamp(Math.round(budget), 1, Math.floor(PICKED_SLOTS / runs.length));
    const rows = this.#scheduler.nextBatch(new Map(runs.map((run) => [run, isConstrained(run) ? 1 : steps])));
    if (!Array.isArray(rows)) return this.#overcome(rows);
    const longest = rows[0]?.steps;
    if (!longest) return true;
    this.#prefillCredit = Math.max(1, longest / pacer.budget("decode"));

    if (!first.sequence.job.generation) this.#readLogits(first, rows);
    else if (masksLater) {
      const record = (encoder: GPUCommandEncoder) =>
        this.#encoder.recordBatch(encoder, rows, { forward: true });
      this.#track(
        runsOf(rows),
        executor.device.checked(() => executor.device.submit(record)).then(() => undefined),
      );
      this.#unsampled = rows;
    } else this.#track(runsOf(rows), pacer.measure("decode", longest, this.#sample(rows, true)));
    return true;
  }

  /** The runs of the next burst. One that wants logits decodes alone. */
  #chooseRuns(masksLater: boolean): Run<Request>[] {
    const { decode } = this.programs;
    const decodable = this.#scheduler.decodable();
    const generating = decodable.filter(({ sequence }) => sequence.job.generation);
    void decode.prepare(generating.length);
    const ready = decodable.filter((run) => {
      if (!run.sequence.job.generation) return !this.#isReadingLogits;
      if (!isConstrained(run)) return true;
      return masksLater
        ? run.position <= run.ids.length
        : run.position < run.ids.length && this.#prepareMask(run);
    });
    if (ready[0] && !generating.includes(ready[0])) return [ready[0]];
    return ready.filter((run) => generating.includes(run)).slice(0, decode.maxRows);
  }

  #sampleWithMasks(rows: Batch): boolean {
    const live = rows.filter(({ run }) => isLive(run));
    if (live.some(({ run, position }) => position >= run.ids.length)) return false;
    this.#unsampled = undefined;
    if (live.filter(({ run }) => this.#prepareMask(run)).length > 0)
      this.#track(runsOf(rows), this.#sample(rows, false));
    return true;
  }

  #prepareMask({ sequence }: Run<Request>): boolean {
    try {
      sequence.job.picker?.prepareMask();
      return true;
    } catch (error) {
      this.#fail(sequence, error);
      return false;
    }
  }

  async #sample(rows: Batch, forward: boolean): Promise<() => void> {
    const picked = await this.#picked.read(
      (encoder) => this.#encoder.recordBatch(encoder, rows, { forward, sample: true }),
      this.programs.sampler.pickedBytesFor(pickersOf(rows)),
    );
    return () => {
      for (const [index, { run, steps }] of rows.entries()) {
        try {
          if (isLive(run)) this.#deliver(run, picked, firstPick(rows, index), steps);
        } catch (error) {
          this.#fail(run.sequence, error);
        }
      }
    };
  }

  #deliver(run: Run<Request>, picked: ArrayBuffer, first: number, count: number): void {
    const { picker, generation, admission, endTokens, resolve } = run.sequence.job;
    if (!picker || !generation || !admission) return;
    const picks = picker.read(picked, first, count);
    const ending = picks.tokens.find(
      (token) => endTokens.has(token) || token >= this.programs.vocabularySize,
    );
    if (ending !== undefined && !endTokens.has(ending)) throw notFinite(run);
    const { tokens, hasEnded } = this.#scheduler.accept(run, picks.tokens);
    for (const token of tokens) if (token !== ending) picker.accept(token);
    const isEnough = generation.onBatch({
      ...admission,
      tokens,
      logprobs: picks.logprobs?.slice(0, tokens.length),
    });
    if (!hasEnded && !isEnough) return;
    this.#scheduler.remove(run.sequence);
    resolve();
  }

  #readLogits(run: Run<Request>, rows: Batch): void {
    const { executor, buffers, vocabularySize } = this.programs;
    const record = (encoder: GPUCommandEncoder) =>
      this.#encoder.recordBatch(encoder, rows, { forward: true });
    this.#isReadingLogits = true;
    const reading = executor.readbackOf(buffers.logits).read(record, buffers.logits.bytes);
    const deliver = (contents: ArrayBuffer) => () => {
      this.#isReadingLogits = false;
      if (!isLive(run)) return;
      const logits = new Float32Array(contents, 0, vocabularySize);
      if (!logits.every(Number.isFinite)) return this.#fail(run.sequence, notFinite(run));
      this.#scheduler.remove(run.sequence);
      run.sequence.job.resolve(logits);
    };
    this.#track([run], reading.then(deliver));
  }

  #track(runs: readonly Run<Request>[], submission: Promise<(() => void) | undefined>): void {
    this.#queue.track(submission.catch((error) => Promise.reject(new SubmissionError(error, runs))));
  }

  /** Grows the RoPE tables for the furthest step that could be planned next. */
  async #reservePositions(): Promise<void> {
    const reachOf = ({ prefillEnd, position, end }: Run<Request>) =>
      Math.min(end, Math.max(prefillEnd, position) + PICKED_SLOTS);
    const [run] = this.#scheduler.running.toSorted((a, b) => reachOf(b) - reachOf(a));
    try {
      if (run) await this.programs.executor.reserve(reachOf(run));
    } catch (error) {
      if (!run || !hasCode(error, "out-of-memory")) throw error;
      this.#fail(run.sequence, error);
      await this.#reservePositions();
    }
  }

  /** If a pool cannot grow, requests share what there is. Only one that does not fit alone fails. */
  async #overcome(obstacle: Obstacle<Request>): Promise<true> {
    const { executor, capacity } = this.programs;
    if (obstacle.kind === "starvation") {
      this.#fail(obstacle.run.sequence, this.#allocationError);
      for (const { pool } of this.cache.groups) pool.limit = capacity.get(pool.name) ?? 0;
      return true;
    }
    const { pool, units } = obstacle;
    try {
      await executor.grow(pool.name, units);
      pool.capacity = units;
    } catch (error) {
      if (!hasCode(error, "out-of-memory")) throw error;
      this.#allocationError = error;
      pool.limit = pool.capacity;
    }
    return true;
  }

  #recover(thrown: unknown): void {
    const { running, sequences } = this.#scheduler;
    const [error, runs] =
      thrown instanceof SubmissionError ? [thrown.cause, thrown.runs] : [thrown, [...running]];
    const isLost = hasCode(error, "device-lost");
    if (isLost || hasCode(error, "disposed")) {
      for (const sequence of sequences)
        this.#fail(sequence, isLost && !sequence.job.admission ? new NotStarted() : error);
    }
    for (const sequence of runs.length > 0 ? runs.map((run) => run.sequence) : sequences.slice(0, 1))
      this.#fail(sequence, error);
    this.#restart();
  }

  #restart(): void {
    this.#scheduler.restart();
    this.#encoder.reset();
    this.#unsampled = undefined;
    this.#isReadingLogits = false;
  }

  #fail(sequence: Sequence<Request>, error: unknown): void {
    this.#scheduler.remove(sequence);
    sequence.job.reject(error);
  }
}

const runsOf = (rows: Batch) => rows.map(({ run }) => run);

const isConstrained = ({ sequence }: Run<Request>) => sequence.job.generation?.constraint !== undefined;

const hasCode = (error: unknown, code: ShaderLMError["code"]) =>
  error instanceof ShaderLMError && error.code === code;

function notFinite({ table }: Run<Request>): ShaderLMError {
  table.withdraw();
  return new ShaderLMError(
    "gpu-error",
    "The logits are not finite: the weights are damaged, or the GPU miscomputed.",
  );
}
