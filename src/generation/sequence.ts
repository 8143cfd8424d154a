/**
 * The one sequence of tokens that a model holds on the GPU, and the work under way on it. It brings the
 * sequence up to a prompt, keeping what it can of the one before.
 */
import type { Step } from "../../kernels/launch.ts";
import { tokenIds } from "../../kernels/resources.ts";
import { SNAPSHOTS, SUBMISSIONS_IN_FLIGHT } from "../compiler/fit.ts";
import { Usage } from "../gpu/device.ts";
import type { Dispatch } from "../runtime/executor.ts";
import type { Pacer } from "../runtime/pacer.ts";
import type { Programs } from "../runtime/programs.ts";
import { programFor, shortened, submissionsOf, submit } from "../runtime/submissions.ts";
import { CachedTokens } from "./prefix-cache.ts";
import { RecurrentState, type SnapshotStore } from "./recurrent-state.ts";
import type { Picks } from "./sampler.ts";

export class Sequence {
  readonly cached: CachedTokens;
  readonly recurrent: RecurrentState | undefined;
  readonly #programs: Programs;
  readonly #pacer: Pacer;
  readonly #dispatches: readonly Dispatch[];
  /** Submissions that nobody has waited for yet, oldest first, each with any tokens that it picks. */
  readonly #inFlight: Promise<Picks | undefined>[] = [];

  constructor(programs: Programs, pacer: Pacer) {
    const store = snapshotStore(programs);
    this.recurrent = store && new RecurrentState(store);
    this.cached = new CachedTokens(programs.compiled.resources, this.recurrent);
    this.#programs = programs;
    this.#pacer = pacer;
    this.#dispatches = [...programs.decode, ...programs.prefill.flatMap(({ dispatches }) => dispatches)];
  }

  /** Whether another submission has to wait for the oldest. */
  get isBusy(): boolean {
    return this.#inFlight.length >= SUBMISSIONS_IN_FLIGHT;
  }

  /** Submits all of `prompt` that the cache lacks but its last token, which it sets up for decode. */
  async prefill(prompt: readonly number[], signal?: AbortSignal): Promise<number> {
    await this.settle();
    signal?.throwIfAborted();
    await this.reserve(prompt.length);
    if (this.#programs.executor.switchRope(prompt.length)) this.cached.hold([]);

    const shared = this.cached.sharedWith(prompt);
    const cachedTokens = this.cached.rewindFor(prompt);
    const last = prompt.length - 1;
    let position = cachedTokens;
    for (const stop of this.recurrent?.stopsUpTo(last, shared) ?? [last]) {
      while (position < stop) {
        const step = this.nextChunk(position, stop);
        this.feed(prompt, step);
        position += step.tokens;
        this.cached.willWrite(position);
        await this.#submitChunk(step, signal);
        this.cached.hold(prompt.slice(0, position));
      }
      this.recurrent?.snapshot();
    }
    this.feed(prompt, { position: last, tokens: 1 });
    return cachedTokens;
  }

  /** As many of the tokens up to `end` as a program takes, and as leave no dispatch too long for this GPU. */
  nextChunk(position: number, end: number): Step {
    const { compiled, prefill } = this.#programs;
    const tokens = Math.min(compiled.target.chunkTokens, end - position);
    return shortened(prefill, { position, tokens }, this.#pacer);
  }

  programFor(step: Step): readonly Dispatch[] {
    return programFor(this.#programs.prefill, step);
  }

  /** Makes this step of `ids` the input of the next run. */
  feed(ids: readonly number[], step: Step): void {
    const { compiled, executor } = this.#programs;
    executor.writeStep(step);
    executor.write(
      tokenIds(compiled.target),
      Uint32Array.from(ids.slice(step.position, step.position + step.tokens)),
    );
  }

  /** Makes room in the cache for a sequence of this length. */
  reserve(length: number): Promise<void> {
    return this.#programs.executor.reserve(length, this.#dispatches);
  }

  track(submission: Promise<Picks | undefined>): void {
    // A failure surfaces when the submission's turn comes, which may be never.
    submission.catch(() => {});
    this.#inFlight.push(submission);
  }

  async finishOldest(): Promise<Picks | undefined> {
    try {
      return await this.#inFlight.shift();
    } catch (error) {
      // Later work built on what failed, so none of the cache can be trusted.
      await Promise.allSettled(this.#inFlight.splice(0));
      this.wipe();
      throw error;
    }
  }

  async finishAll(): Promise<void> {
    while (this.#inFlight.length > 0) await this.finishOldest();
  }

  /** Waits for steps that an earlier request left running. Their failure costs the cache, and nothing more. */
  settle(): Promise<void> {
    return this.finishAll().catch(() => {});
  }

  /** Forgetting is not enough after a fault: attention weighs stale slots with zero, which leaves a NaN. */
  wipe(): void {
    const { compiled, executor } = this.#programs;
    this.cached.hold([]);
    executor.device.submit((encoder) => {
      for (const resource of compiled.resources) {
        if (resource.kind === "cache") encoder.clearBuffer(executor.bufferOf(resource));
      }
    });
  }

  async #submitChunk(step: Step, signal?: AbortSignal): Promise<void> {
    const { device } = this.#programs.executor;
    for (const { batch, flops } of submissionsOf(this.programFor(step), step, this.#pacer)) {
      if (this.isBusy) await this.finishOldest();
      signal?.throwIfAborted();
      this.track(this.#pacer.measure("prefill", flops, submit(device, batch, step)));
    }
  }
}

function snapshotStore({ compiled, executor: { device, bufferOf } }: Programs): SnapshotStore | undefined {
  const states = compiled.resources
    .filter(({ kind }) => kind === "recurrent")
    .map((resource) => ({
      live: bufferOf(resource),
      slots: device.createBuffer(
        `${resource.name} snapshots`,
        SNAPSHOTS * resource.bytes,
        Usage.copySource | Usage.copyTarget,
      ),
    }));
  if (states.length === 0) return undefined;
  return {
    save: (slot) =>
      device.submit((encoder) => {
        for (const { live, slots } of states)
          encoder.copyBufferToBuffer(live, 0, slots, slot * live.size, live.size);
      }),
    restore: (slot) =>
      device.submit((encoder) => {
        for (const { live, slots } of states)
          encoder.copyBufferToBuffer(slots, slot * live.size, live, 0, live.size);
      }),
  };
}
