/**
 * The generation loop. A prompt goes through prefill but for its last token, which starts decode. Each
 * decode step leaves its token and the next position on the GPU, so steps queue up ahead of readback.
 */
import { clamp, type Step } from "../../kernels/launch.ts";
import { tokenIds } from "../../kernels/resources.ts";
import { PICKED_SLOTS } from "../../kernels/sample/sample.ts";
import { ShaderLMError } from "../error.ts";
import { Readback } from "../gpu/readback.ts";
import { CachedTokens } from "./cached-tokens.ts";
import { type Dispatch, recordPass } from "./executor.ts";
import { type Pacer, SUBMISSIONS_IN_FLIGHT } from "./pacer.ts";
import type { Programs } from "./programs.ts";
import type { GenerationRequest, TokenBatch } from "./types.ts";

export class Runner {
  readonly #programs: Programs;
  readonly #pacer: Pacer;
  readonly #cached: CachedTokens;
  readonly #logits: Readback;
  readonly #picked: Readback[];
  /** Submissions that nobody has waited for yet, oldest first, each with the tokens that it picks. */
  readonly #inFlight: Promise<number[]>[] = [];

  constructor(programs: Programs, pacer: Pacer) {
    const { compiled, executor } = programs;
    const picked = executor.bufferOf(compiled.sampler.buffers.picked);
    this.#programs = programs;
    this.#pacer = pacer;
    this.#cached = new CachedTokens(compiled.resources);
    this.#logits = new Readback(executor.device, executor.bufferOf(compiled.logits));
    this.#picked = Array.from({ length: SUBMISSIONS_IN_FLIGHT }, () => new Readback(executor.device, picked));
  }

  async logits(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>> {
    const { compiled, decode } = this.#programs;
    await this.#prefill(ids, signal);
    this.#cached.willWrite(ids.length);
    const step = { position: ids.length - 1, tokens: 1 };
    const contents = this.#logits.read((encoder) => recordPass(encoder, decode, [step]));
    this.#cached.hold([...ids]);
    this.#track(contents.then(() => []));
    while (this.#inFlight.length > 0) await this.#finishOldest();
    signal?.throwIfAborted();
    const logits = new Float32Array(await contents, 0, compiled.vocabularySize);
    if (!logits.every(Number.isFinite)) throw this.#notFinite();
    return logits;
  }

  async *generate({
    prompt,
    maxTokens,
    endTokens,
    sampling,
    signal,
  }: GenerationRequest): AsyncGenerator<TokenBatch, void> {
    const cachedTokens = await this.#prefill(prompt, signal);
    const dispatches = [...this.#programs.decode, ...this.#programs.sampler(sampling, prompt)];
    const ids = [...prompt];
    const end = prompt.length + maxTokens;
    // The position of the next step to submit. Every token before it is in the cache, or on its way.
    let position = prompt.length - 1;

    while (ids.length < end) {
      while (position < end - 1 && this.#inFlight.length < SUBMISSIONS_IN_FLIGHT) {
        // The first token goes alone, to arrive early.
        const wanted = position < prompt.length ? 1 : Math.round(this.#pacer.budget("decode"));
        const steps = clamp(wanted, 1, Math.min(PICKED_SLOTS, end - 1 - position));
        this.#submitSteps(dispatches, position, steps);
        position += steps;
      }
      const picked = await this.#finishOldest();
      signal?.throwIfAborted();
      const ending = picked.findIndex((token) => endTokens.has(token));
      const tokens = ending < 0 ? picked : picked.slice(0, ending + 1);
      if (tokens.some((token) => token >= this.#programs.compiled.vocabularySize)) throw this.#notFinite();
      if (tokens.length === 0) continue;
      ids.push(...tokens);
      this.#cached.hold(ids.slice(0, position));
      yield { tokens, cachedTokens };
      if (ending >= 0) return;
    }
  }

  /** Submits all of `prompt` that the cache lacks but its last token, which it sets up for decode. */
  async #prefill(prompt: readonly number[], signal?: AbortSignal): Promise<number> {
    const { compiled, executor, prefill } = this.#programs;
    // An earlier request may have left steps running past its stop.
    while (this.#inFlight.length > 0) await this.#finishOldest();
    signal?.throwIfAborted();
    const feed = (step: Step) => {
      executor.writeStep(step);
      executor.write(
        tokenIds(compiled.target),
        Uint32Array.from(prompt.slice(step.position, step.position + step.tokens)),
      );
    };

    const cachedTokens = this.#cached.rewindFor(prompt);
    const last = prompt.length - 1;
    for (let position = cachedTokens; position < last; ) {
      const step = { position, tokens: Math.min(compiled.target.chunkTokens, last - position) };
      feed(step);
      position += step.tokens;
      this.#cached.willWrite(position);
      await this.#submitChunk(
        prefill.find(({ tokens }) => tokens >= step.tokens)?.dispatches ?? [],
        step,
        signal,
      );
      this.#cached.hold(prompt.slice(0, position));
    }
    feed({ position: last, tokens: 1 });
    return cachedTokens;
  }

  /** On a slow GPU one chunk is many submissions, between which an abort takes effect. */
  async #submitChunk(dispatches: readonly Dispatch[], step: Step, signal?: AbortSignal): Promise<void> {
    const { device } = this.#programs.executor;
    let batch: Dispatch[] = [];
    let flops = 0;
    for (const dispatch of dispatches) {
      batch.push(dispatch);
      flops += dispatch.cost?.(step).flops ?? 0;
      if (flops < this.#pacer.budget("prefill") && dispatch !== dispatches.at(-1)) continue;
      if (this.#inFlight.length >= SUBMISSIONS_IN_FLIGHT) await this.#finishOldest();
      signal?.throwIfAborted();
      const done = device.checked(() => {
        device.submit((encoder) => recordPass(encoder, batch, [step]));
        return device.handle.queue.onSubmittedWorkDone();
      });
      this.#track(this.#pacer.measure("prefill", flops, done).then(() => []));
      batch = [];
      flops = 0;
    }
  }

  #submitSteps(dispatches: readonly Dispatch[], position: number, count: number): void {
    const steps = Array.from({ length: count }, (_, index) => ({ position: position + index, tokens: 1 }));
    this.#cached.willWrite(position + count);
    // The readbacks take turns, and there is one for each submission in flight.
    const readback = this.#picked.shift() as Readback;
    this.#picked.push(readback);
    const contents = readback.read((encoder) => recordPass(encoder, dispatches, steps));
    const tokensOf = (buffer: ArrayBuffer) => {
      const slots = new DataView(buffer);
      return steps.map((step) => slots.getUint32(4 * (step.position % PICKED_SLOTS), true));
    };
    this.#track(this.#pacer.measure("decode", count, contents).then(tokensOf));
  }

  #track(submission: Promise<number[]>): void {
    // A failure surfaces when the submission's turn comes, which may be never.
    submission.catch(() => {});
    this.#inFlight.push(submission);
  }

  async #finishOldest(): Promise<number[]> {
    try {
      return (await this.#inFlight.shift()) ?? [];
    } catch (error) {
      // Later work built on what failed, so none of the cache can be trusted.
      await Promise.allSettled(this.#inFlight.splice(0));
      this.#cached.hold([]);
      throw error;
    }
  }

  /** Also wipes the cache: attention weighs stale slots with zero, which does not cancel a NaN. */
  #notFinite(): ShaderLMError {
    const { compiled, executor } = this.#programs;
    this.#cached.hold([]);
    executor.device.submit((encoder) => {
      for (const resource of compiled.resources) {
        if (resource.kind === "cache") encoder.clearBuffer(executor.bufferOf(resource));
      }
    });
    return new ShaderLMError(
      "gpu-error",
      "The logits are not finite: the weights are damaged, or the GPU miscomputed.",
    );
  }
}
