/**
 * The one sequence of tokens that a model holds on the GPU, and the work in flight on it. Prefill brings the
 * sequence up to a prompt, and keeps the prefix that the prompt shares with the one before.
 */
import type { Step } from "../../kernels/launch.ts";
import { tokenIds } from "../../kernels/resources.ts";
import type { BoundStage } from "../runtime/executor.ts";
import type { Programs } from "../runtime/load.ts";
import { SubmissionQueue } from "../runtime/submission-queue.ts";
import { PrefixCache } from "./prefix-cache.ts";
import { RecurrentState, snapshotStore } from "./recurrent-state.ts";
import type { Picks } from "./sampler.ts";

export interface PrefillPrograms extends Programs<string> {
  readonly prefill: BoundStage;
}

export class Sequence {
  readonly cached: PrefixCache;
  readonly recurrent: RecurrentState | undefined;
  readonly queue: SubmissionQueue<Picks>;
  readonly #programs: PrefillPrograms;
  /** The `ropeLimit` of the cached keys, which identifies the RoPE tables that they were rotated with. */
  #ropeLimit = 0;

  constructor(programs: PrefillPrograms) {
    const { compiled, executor, pacer } = programs;
    const states = compiled.resources.filter(({ kind }) => kind === "recurrent");
    this.recurrent = states.length > 0 ? new RecurrentState(snapshotStore(executor, states)) : undefined;
    this.cached = new PrefixCache(compiled.resources, this.recurrent);
    // After a failed submission, none of the KV cache can be trusted: later work built on it.
    this.queue = new SubmissionQueue(executor.device, pacer, () => this.wipe());
    this.#programs = programs;
  }

  /** Submits the uncached part of `prompt`, and leaves its last token for decode. Returns how many were cached. */
  async prefill(prompt: readonly number[], signal?: AbortSignal): Promise<number> {
    const { executor, prefill } = this.#programs;
    await this.queue.settle();
    signal?.throwIfAborted();
    await executor.reserve(prompt.length);
    executor.switchRope(prompt.length);
    if (executor.ropeLimit(prompt.length) !== this.#ropeLimit) this.cached.hold([]);
    this.#ropeLimit = executor.ropeLimit(prompt.length);

    const shared = this.cached.sharedWith(prompt);
    const cachedTokens = this.cached.rewindFor(prompt);
    const last = prompt.length - 1;
    let position = cachedTokens;
    for (const stop of this.recurrent?.stopsUpTo(last, shared) ?? [last]) {
      while (position < stop) {
        const step = this.queue.longestStep(prefill, { position, tokens: stop - position });
        this.feed(prompt, step);
        position += step.tokens;
        this.cached.willWrite(position);
        await this.queue.submitStep(prefill, step, { signal });
        this.cached.hold(prompt.slice(0, position));
      }
      this.recurrent?.snapshot();
    }
    this.feed(prompt, { position: last, tokens: 1 });
    return cachedTokens;
  }

  /** Makes this step of `ids` the input of the next run. */
  feed(ids: readonly number[], step: Step): void {
    const { compiled, executor } = this.#programs;
    executor.writeStep(step);
    executor.write(
      tokenIds(compiled.options),
      Uint32Array.from(ids.slice(step.position, step.position + step.tokens)),
    );
  }

  /** Empties the prefix cache, and zeroes the KV cache: attention weights stale slots by zero, but 0 * NaN is NaN. */
  wipe(): void {
    const { compiled, executor } = this.#programs;
    this.cached.hold([]);
    executor.device.submit((encoder) => {
      for (const resource of compiled.resources) {
        if (resource.kind === "cache") encoder.clearBuffer(executor.bufferOf(resource));
      }
    });
  }
}
