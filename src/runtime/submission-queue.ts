/** A runner's work in flight on the GPU. The queue keeps the GPU busy, in submissions that the pacer sizes. */
import { roundUp } from "../../kernels/arithmetic.ts";
import type { Step } from "../../kernels/launch.ts";
import { KEY_TILE } from "../../kernels/resources.ts";
import type { Device } from "../gpu/device.ts";
import { type BoundStage, type Dispatch, recordPass } from "./executor.ts";
import type { Pacer } from "./pacer.ts";

/** One submission runs, one waits behind it, and one is being read back. */
export const SUBMISSIONS_IN_FLIGHT = 3;

/** Submits what `record` encodes, and resolves with whatever it reads back. */
type Submit<Result> = (record: (encoder: GPUCommandEncoder) => void) => Promise<Result | undefined>;

export interface Slice {
  record(encoder: GPUCommandEncoder): void;
  readonly flops: number;
  readonly isLast: boolean;
}

/** The smallest program of a stage that takes the step. */
export function programFor(stage: BoundStage, step: Step): readonly Dispatch[] {
  return stage.find(({ target }) => target.tokens >= step.tokens)?.dispatches ?? [];
}

export class SubmissionQueue<Result = void> {
  readonly #device: Device;
  readonly #pacer: Pacer;
  /** Oldest first. */
  readonly #inFlight: Promise<Result | undefined>[] = [];

  constructor(device: Device, pacer: Pacer) {
    this.#device = device;
    this.#pacer = pacer;
  }

  get isFull(): boolean {
    return this.#inFlight.length >= SUBMISSIONS_IN_FLIGHT;
  }

  get isEmpty(): boolean {
    return this.#inFlight.length === 0;
  }

  /** Shortens a step until the stage can take it, and no dispatch would run too long on this GPU. */
  longestStep(stage: BoundStage, { position, tokens: wanted }: Step, maxFlops = Infinity): Step {
    const limit = this.#pacer.dispatchLimit();
    const isTooLong = (step: Step) => {
      const flops = programFor(stage, step).map(({ cost }) => cost?.(step).flops ?? 0);
      return Math.max(...flops) > limit || flops.reduce((sum, each) => sum + each, 0) > maxFlops;
    };
    let tokens = Math.min(wanted, stage.at(-1)?.target.tokens ?? 0);
    while (tokens > KEY_TILE && isTooLong({ position, tokens })) tokens = roundUp(tokens / 2, KEY_TILE);
    return { position, tokens };
  }

  /**
   * Submits the slices of one step, whose input must be in place. On a slow GPU there are many, between
   * which an abort takes effect. `submitLast` makes the last of them, to read a result back with it.
   */
  async submit(
    slices: Iterable<Slice>,
    { signal, submitLast }: { signal?: AbortSignal; submitLast?: Submit<Result> } = {},
  ): Promise<void> {
    for (const { record, flops, isLast } of slices) {
      if (this.isFull) await this.finishOldest();
      signal?.throwIfAborted();
      const done = isLast && submitLast ? submitLast(record) : this.#device.run(record);
      this.track(this.#pacer.measure<Result | undefined>("prefill", flops, done));
    }
  }

  /** Cuts a step into submissions. It is lazy, so that each is sized by the pacer's latest measurement. */
  *slicesOf(stage: BoundStage, step: Step): Generator<Slice, undefined> {
    const program = programFor(stage, step);
    let [first, flops] = [0, 0];
    for (const [index, { cost }] of program.entries()) {
      const isLast = index === program.length - 1;
      flops += cost?.(step).flops ?? 0;
      if (flops < this.#pacer.budget("prefill") && !isLast) continue;
      const batch = program.slice(first, index + 1);
      yield { record: (encoder) => recordPass(encoder, batch, [step]), flops, isLast };
      [first, flops] = [index + 1, 0];
    }
  }

  /** Adds a submission that the caller has made. */
  track(submission: Promise<Result | undefined>): void {
    // A failure surfaces in `finishOldest`, which may never be called.
    submission.catch(() => {});
    this.#inFlight.push(submission);
  }

  /** If the submission failed, this waits for all later ones and drops them, since they built on it. */
  async finishOldest(): Promise<Result | undefined> {
    try {
      return await this.#inFlight.shift();
    } catch (error) {
      await Promise.allSettled(this.#inFlight.splice(0));
      throw error;
    }
  }

  async finishAll(): Promise<void> {
    while (this.#inFlight.length > 0) await this.finishOldest();
  }

  /** Waits for work that an earlier request left running, and ignores its failure. */
  settle(): Promise<void> {
    return this.finishAll().catch(() => {});
  }
}
