/**
 * The generation loop. It keeps the GPU's queue full with what the scheduler plans, and alternates slices of a prompt
 * with bursts of decode. Prefill takes all of a prompt except its last token, which starts decode.
 */
import type { Step } from "../../kernels/launch.ts";
import { PICKED_SLOTS } from "../../kernels/sample/sample.ts";
import { hasCode } from "../error.ts";
import type { ModelProfile } from "../runtime/info.ts";
import { type Slice, SubmissionQueue } from "../runtime/submission-queue.ts";
import { NotStarted } from "../runtime/turns.ts";
import { Decoder } from "./decoder.ts";
import { Memory } from "./memory.ts";
import type { GenerationPrograms } from "./programs.ts";
import { type Delivery, fail, type RequestJob, type Track } from "./request.ts";
import { isLive, type Obstacle, type Run, Scheduler } from "./scheduler.ts";
import { StepEncoder } from "./step-encoder.ts";
import type { GenerationRequest, TokenGenerator } from "./types.ts";

/** While a prompt is read, the other requests get a short burst of decode after this many submissions of it. */
const SLICES_PER_BURST = 2;

/** After an allocation has failed, a queue that never drains tries again once in this many requests. */
const REQUESTS_PER_RETRY = 16;

/** The work for these runs failed. They fail with it, and all others are recomputed. */
class StepError extends Error {
  readonly runs: readonly Run<RequestJob>[];

  constructor(cause: unknown, runs: readonly Run<RequestJob>[]) {
    super("", { cause });
    this.runs = runs;
  }
}

export class Runner implements TokenGenerator {
  readonly programs: GenerationPrograms;
  readonly memory: Memory;
  readonly #scheduler: Scheduler<RequestJob>;
  readonly #encoder: StepEncoder;
  readonly #decoder: Decoder;
  readonly #queue: SubmissionQueue<Delivery>;
  #working: Promise<void> | undefined;
  #chunk:
    | { run: Run<RequestJob>; step: Step; slices: Iterator<Slice, undefined>; isFed?: boolean }
    | undefined;
  /** How many more submissions' worth of prefill may go before the next burst of decode. */
  #prefillCredit = 0;

  constructor(programs: GenerationPrograms) {
    const { compiled, executor, pacer } = programs;
    const ropeLimits = compiled.resources.flatMap(
      (each) => (each.kind === "rope" && each.rope.long?.after) || [],
    );
    this.programs = programs;
    this.memory = new Memory(programs);
    const { cache, sequences: sequenceSlots } = this.memory;
    this.#encoder = new StepEncoder(programs);
    this.#scheduler = new Scheduler({
      cache,
      sequenceSlots,
      chunkTokens: compiled.options.chunkTokens,
      ropeLimit: (length) => Math.min(...ropeLimits.filter((limit) => limit >= length)),
      copy: this.#encoder.copy,
    });
    this.#queue = new SubmissionQueue(executor.device, pacer);
    this.#decoder = new Decoder(programs, {
      cache,
      scheduler: this.#scheduler,
      encoder: this.#encoder,
      track: this.#track,
    });
  }

  logits(
    prompt: readonly number[],
    signal?: AbortSignal,
    crossSlot?: number,
  ): Promise<Float32Array<ArrayBuffer>> {
    const job = { prompt, maxTokens: 1, endTokens: new Set<number>(), priority: 0, generation: undefined };
    return this.#request({ ...job, crossSlot }, signal) as Promise<Float32Array<ArrayBuffer>>;
  }

  async generate(generation: GenerationRequest): Promise<void> {
    const { maxTokens, endTokens, priority = 0, crossSlot, signal } = generation;
    const prompt = generation.images?.keys ?? generation.prompt;
    await this.#request({ prompt, maxTokens, endTokens, priority, crossSlot, generation }, signal);
  }

  async standAside(): Promise<void> {
    await this.#working;
    if (this.memory.cache.states) this.#restart();
  }

  async profile(signal?: AbortSignal): Promise<ModelProfile> {
    await this.#working;
    this.#restart();
    return (await import("./profile.ts")).profile(this.programs, signal);
  }

  #request(job: Omit<RequestJob, "resolve" | "reject">, signal: AbortSignal | undefined) {
    let abort = () => {};
    return new Promise<Float32Array<ArrayBuffer> | undefined>((resolve, reject) => {
      signal?.throwIfAborted();
      const sequence = this.#scheduler.add({ ...job, resolve, reject });
      abort = () => fail(this.#scheduler, sequence, signal?.reason);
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
    this.#retryAllocations();
  }

  /** Memory that the GPU refused earlier may be free by now. */
  #retryAllocations(): void {
    this.memory.restoreLimits();
    this.programs.decode.forgetShortage();
  }

  /** Admits a request, grows a pool or submits work. Returns false if everything waits for the GPU. */
  async #advance(): Promise<boolean> {
    if (this.#decoder.awaitsMasks) return this.#decoder.sampleWithMasks();
    await this.#reservePositions();
    if (this.#prefillCredit > 0) return (await this.#prefill()) || this.#decode();
    return (await this.#decode()) || this.#prefill();
  }

  async #prefill(): Promise<boolean> {
    const { executor, pacer, prefill } = this.programs;
    if (!this.#chunk || !isLive(this.#chunk.run)) {
      this.#chunk = undefined;
      const next = this.#scheduler.nextPrefill((wanted, { generation }) => {
        const step = this.#queue.longestStep(prefill, wanted, pacer.chunkLimit());
        return generation?.images?.fit(step) ?? step;
      });
      if (!next) return false;
      if (next.kind === "admission") return this.#start(next.run);
      if (next.kind !== "chunk") return this.#growPool(next);
      const { run, step } = next;
      const withImages = run.sequence.job.generation?.images?.slicesOf(step, run);
      if (withImages) {
        const slices = await withImages.catch((error) => fail(this.#scheduler, run.sequence, error));
        this.#chunk = slices ? { run, step, slices } : undefined;
        // The request may have ended meanwhile.
        return true;
      }
      this.#chunk = { run, step, slices: this.#queue.slicesOf(prefill, step) };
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

  async #start(run: Run<RequestJob>): Promise<true> {
    const { sampler } = this.programs;
    const { job } = run.sequence;
    if (!job.admission && run.sequence.arrival % REQUESTS_PER_RETRY === 0) this.#retryAllocations();
    job.admission ??= { admittedAtMs: performance.now(), cachedTokens: run.position };
    this.#encoder.start(run);
    if (job.generation) {
      job.picker ??= sampler.pickerFor({
        ...job.generation,
        freezingTokens: this.memory.cache.states && job.endTokens,
      });
      await sampler.compile(job.picker.stages).catch((error) => Promise.reject(new StepError(error, [run])));
    }
    return true;
  }

  async #decode(): Promise<boolean> {
    const steps = this.#decoder.submitBurst({ isPrefillWaiting: this.#prefillCredit <= 0 });
    if (typeof steps !== "number") return this.#growPool(steps);
    // Where one step outlasts a burst's budget, prefill keeps its share of the time.
    if (steps > 0)
      this.#prefillCredit = Math.max(SLICES_PER_BURST, steps / this.programs.pacer.budget("decode"));
    return steps > 0;
  }

  readonly #track: Track = (runs, submission) =>
    this.#queue.track(submission.catch((error) => Promise.reject(new StepError(error, runs))));

  /** Grows the RoPE tables for the furthest step that could be planned next. */
  async #reservePositions(): Promise<void> {
    const reachOf = ({ prefillEnd, position, end }: Run<RequestJob>) =>
      Math.min(end, Math.max(prefillEnd, position) + PICKED_SLOTS);
    const [run] = this.#scheduler.running.toSorted((a, b) => reachOf(b) - reachOf(a));
    try {
      if (run) await this.programs.executor.reserve(reachOf(run));
    } catch (error) {
      if (!run || !hasCode(error, "out-of-memory")) throw error;
      fail(this.#scheduler, run.sequence, error);
      await this.#reservePositions();
    }
  }

  /** If a pool cannot grow, requests share what there is. Only one that does not fit alone fails. */
  async #growPool(obstacle: Obstacle<RequestJob>): Promise<true> {
    const error = await this.memory.grow(obstacle);
    if (error && obstacle.starved) fail(this.#scheduler, obstacle.starved.sequence, error);
    return true;
  }

  #recover(thrown: unknown): void {
    const { sequences } = this.#scheduler;
    // An error that belongs to no request, as in growing a pool, fails the first, so that a lasting fault drains the queue.
    const [error, failed] =
      thrown instanceof StepError
        ? [thrown.cause, thrown.runs.map((run) => run.sequence)]
        : [thrown, sequences.slice(0, 1)];
    const isLost = hasCode(error, "device-lost");
    if (isLost || hasCode(error, "disposed")) {
      for (const sequence of sequences)
        fail(this.#scheduler, sequence, isLost && !sequence.job.admission ? new NotStarted() : error);
    }
    for (const sequence of failed) fail(this.#scheduler, sequence, error);
    this.#restart();
  }

  #restart(): void {
    this.#scheduler.restart();
    this.#encoder.reset();
    this.#decoder.reset();
  }
}
