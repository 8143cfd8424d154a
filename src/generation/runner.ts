/**
 * The generation loop. A prompt goes through prefill but for its last token, which starts decode. Each
 * decode step leaves its token and the next position on the GPU, so steps queue up ahead of readback.
 */
import { clamp } from "../../kernels/arithmetic.ts";
import { PICKED_SLOTS } from "../../kernels/sample/sample.ts";
import { SUBMISSIONS_IN_FLIGHT } from "../compiler/fit.ts";
import { ShaderLMError } from "../error.ts";
import { Readback } from "../gpu/readback.ts";
import { type Dispatch, recordPass } from "../runtime/executor.ts";
import type { ModelProfile } from "../runtime/info.ts";
import { timeKernels } from "../runtime/kernel-times.ts";
import type { Pacer } from "../runtime/pacer.ts";
import type { Programs } from "../runtime/programs.ts";
import type { Picker, Picks } from "./sampler.ts";
import { Sequence } from "./sequence.ts";
import type { GenerationRequest, TokenBatch } from "./types.ts";

/** The length of a profile's prompt. A software GPU would take minutes over the longer one. */
const PROFILE_TOKENS = { hardware: 512, software: 16 };

/** A run of decode steps, which extends `ids` to at most `end` tokens. */
interface Stretch {
  readonly ids: number[];
  readonly end: number;
  readonly picker: Picker;
  /** Of the next step to submit. Every token before it is in the cache, or on its way. */
  position: number;
}

export class Runner {
  readonly #programs: Programs;
  readonly #pacer: Pacer;
  readonly #sequence: Sequence;
  readonly #logits: Readback;
  readonly #picked: Readback[];

  constructor(programs: Programs, pacer: Pacer) {
    const { compiled, executor } = programs;
    const picked = executor.bufferOf(compiled.sampler.buffers.picked);
    this.#programs = programs;
    this.#pacer = pacer;
    this.#sequence = new Sequence(programs, pacer);
    this.#logits = new Readback(executor.device, executor.bufferOf(compiled.logits));
    this.#picked = Array.from({ length: SUBMISSIONS_IN_FLIGHT }, () => new Readback(executor.device, picked));
  }

  async logits(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>> {
    const { compiled, decode } = this.#programs;
    const sequence = this.#sequence;
    await sequence.prefill(ids, signal);
    sequence.cached.willWrite(ids.length);
    const step = { position: ids.length - 1, tokens: 1 };
    const contents = this.#logits.read((encoder) => recordPass(encoder, decode, [step]));
    sequence.cached.hold([...ids]);
    sequence.track(contents.then(() => undefined));
    await sequence.finishAll();
    signal?.throwIfAborted();
    const logits = new Float32Array(await contents, 0, compiled.vocabularySize);
    if (!logits.every(Number.isFinite)) throw this.#notFinite();
    return logits;
  }

  async *generate(request: GenerationRequest): AsyncGenerator<TokenBatch, void> {
    const { prompt, maxTokens, endTokens, signal } = request;
    const { executor, sampler } = this.#programs;
    const sequence = this.#sequence;
    const cachedTokens = await sequence.prefill(prompt, signal);
    const picker = await sampler({ ...request, freezingTokens: sequence.recurrent && endTokens });
    const ids = [...prompt];
    const limit = prompt.length + maxTokens;
    for (;;) {
      const end = Math.min(limit, executor.ropeLimit(ids.length) + 1);
      for await (const picks of this.#decode({ ids, end, picker, position: ids.length - 1 }, request)) {
        yield { ...picks, cachedTokens };
      }
      if (ids.length === limit || endTokens.has(ids.at(-1) as number)) return;
      // The sequence has outgrown its RoPE table, and with the next one all its keys change.
      await sequence.prefill(ids, signal);
    }
  }

  async profile(signal?: AbortSignal): Promise<ModelProfile> {
    const { compiled, executor, decode } = this.#programs;
    const { contextLength, capabilities } = compiled.target;
    const sequence = this.#sequence;
    await sequence.settle();
    const wanted = PROFILE_TOKENS[capabilities.software ? "software" : "hardware"];
    const chunk = sequence.nextChunk(0, Math.min(wanted, contextLength - 1));
    // Varied, so that they spread over the experts.
    const ids = Array.from(
      { length: chunk.tokens + 1 },
      (_, index) => (97 * index) % compiled.vocabularySize,
    );
    const time = (program: readonly Dispatch[], step = chunk) => {
      sequence.feed(ids, step);
      return timeKernels(executor, program, { step, roundTripMs: this.#pacer.roundTripMs, signal });
    };
    await sequence.reserve(ids.length);
    try {
      const prefill = await time(sequence.programFor(chunk));
      return { prefill, decode: await time(decode, { position: chunk.tokens, tokens: 1 }) };
    } finally {
      sequence.wipe();
    }
  }

  async *#decode(stretch: Stretch, request: GenerationRequest): AsyncGenerator<Picks, void> {
    const { ids, end } = stretch;
    const { endTokens, constraint, signal } = request;
    const sequence = this.#sequence;
    const first = stretch.position;
    if (constraint) await this.#submitForward(first);
    while (ids.length < end) {
      await (constraint ? this.#submitConstrained(stretch) : this.#submitAhead(stretch, first));
      const picked = await sequence.finishOldest();
      signal?.throwIfAborted();
      if (!picked) continue;
      const ending = picked.tokens.findIndex((token) => endTokens.has(token));
      const count = ending < 0 ? picked.tokens.length : ending + 1;
      const tokens = picked.tokens.slice(0, count);
      if (tokens.some((token) => token >= this.#programs.compiled.vocabularySize)) throw this.#notFinite();
      ids.push(...tokens);
      sequence.cached.hold(ids.slice(0, stretch.position));
      if (ending >= 0) sequence.cached.endedAt(ids.length - 1);
      else if (constraint) for (const token of tokens) constraint.accept(token);
      yield { tokens, logprobs: picked.logprobs?.slice(0, count) };
      if (ending >= 0) return;
    }
  }

  /** Keeps the GPU's queue full of whole steps. */
  async #submitAhead(stretch: Stretch, first: number): Promise<void> {
    const sequence = this.#sequence;
    while (stretch.position < stretch.end - 1 && !sequence.isBusy) {
      // The first token goes alone, to arrive early.
      const wanted = stretch.position === first ? 1 : Math.round(this.#pacer.budget("decode"));
      const count = clamp(wanted, 1, Math.min(PICKED_SLOTS, stretch.end - 1 - stretch.position));
      await sequence.reserve(stretch.position + count);
      sequence.cached.willWrite(stretch.position + count);
      const picks = this.#submitPicks(stretch, this.#programs.decode, count);
      sequence.track(this.#pacer.measure("decode", count, picks));
    }
  }

  /**
   * A mask depends on the token before, but only the sampler needs it. So the next forward pass is queued
   * right behind the sampler, and runs while the token comes back and the next mask is worked out.
   */
  async #submitConstrained(stretch: Stretch): Promise<void> {
    if (stretch.position >= stretch.ids.length) return;
    stretch.picker.constrain();
    this.#sequence.track(this.#submitPicks(stretch, [], 1));
    if (stretch.position < stretch.end - 1) await this.#submitForward(stretch.position);
  }

  async #submitForward(position: number): Promise<void> {
    const { executor, decode } = this.#programs;
    const { device } = executor;
    await this.#sequence.reserve(position + 1);
    this.#sequence.cached.willWrite(position + 1);
    const submit = () => device.submit((encoder) => recordPass(encoder, decode, [{ position, tokens: 1 }]));
    this.#sequence.track(device.checked(submit).then(() => undefined));
  }

  /** Submits `count` steps, each of which runs `forward` and then picks a token. */
  async #submitPicks(stretch: Stretch, forward: readonly Dispatch[], count: number): Promise<Picks> {
    const { picker, position } = stretch;
    const steps = Array.from({ length: count }, (_, index) => ({ position: position + index, tokens: 1 }));
    stretch.position += count;
    // The readbacks take turns, and there is one for each submission in flight.
    const readback = this.#picked.shift() as Readback;
    this.#picked.push(readback);
    const record = (encoder: GPUCommandEncoder) =>
      recordPass(encoder, forward.concat(picker.dispatches), steps);
    return picker.read(await readback.read(record, picker.pickedBytes), steps);
  }

  #notFinite(): ShaderLMError {
    this.#sequence.wipe();
    return new ShaderLMError(
      "gpu-error",
      "The logits are not finite: the weights are damaged, or the GPU miscomputed.",
    );
  }
}
