/**
 * The generation loop. Prefill takes all of a prompt except its last token, which starts decode. Each decode
 * step leaves its token and the next position on the GPU, so steps queue up ahead of readback.
 */
import { clamp } from "../../kernels/arithmetic.ts";
import type { Resource } from "../../kernels/resources.ts";
import { PICKED_SLOTS } from "../../kernels/sample/sample.ts";
import { ShaderLMError } from "../error.ts";
import type { Readback } from "../gpu/readback.ts";
import { type BoundStage, type Dispatch, recordPass } from "../runtime/executor.ts";
import type { ModelProfile } from "../runtime/info.ts";
import { programFor } from "../runtime/submission-queue.ts";
import { takeTurns } from "../runtime/turns.ts";
import type { Picker, Picks, Sampler } from "./sampler.ts";
import { type PrefillPrograms, Sequence } from "./sequence.ts";
import type { GenerationRequest, TokenBatch, TokenGenerator } from "./types.ts";

/** The length of a profile's prompt. A software GPU would take minutes over 512 tokens. */
const PROFILE_TOKENS = { hardware: 512, software: 16 };

/** A run of decode steps, which extends `ids` to at most `end` tokens. */
interface DecodeRun {
  readonly ids: number[];
  readonly end: number;
  readonly picker: Picker;
  /** The position of the next step to submit. Every earlier token is in the KV cache, or submitted. */
  position: number;
}

interface GenerationPrograms extends PrefillPrograms {
  readonly decode: BoundStage;
  readonly sampler: Sampler;
  readonly vocabularySize: number;
  readonly logits: Resource;
  /** Where the sampler leaves its tokens. */
  readonly picked: Resource;
}

export class Runner implements TokenGenerator {
  readonly programs: GenerationPrograms;
  readonly #forward: readonly Dispatch[];
  readonly #sequence: Sequence;
  readonly #logits: Readback;
  readonly #picked: Readback;

  constructor(programs: GenerationPrograms) {
    this.programs = programs;
    this.#forward = programFor(programs.decode, { position: 0, tokens: 1 });
    this.#sequence = new Sequence(programs);
    this.#logits = programs.executor.readbackOf(programs.logits);
    this.#picked = programs.executor.readbackOf(programs.picked);
  }

  async #logitsOf(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>> {
    const sequence = this.#sequence;
    await sequence.prefill(ids, signal);
    sequence.cached.willWrite(ids.length);
    const step = { position: ids.length - 1, tokens: 1 };
    const contents = this.#logits.read((encoder) => recordPass(encoder, this.#forward, [step]));
    sequence.cached.hold([...ids]);
    sequence.queue.track(contents.then(() => undefined));
    await sequence.queue.finishAll();
    signal?.throwIfAborted();
    const logits = new Float32Array(await contents, 0, this.programs.vocabularySize);
    if (!logits.every(Number.isFinite)) throw this.#notFinite();
    return logits;
  }

  readonly #inTurn = takeTurns({ current: () => this }).inTurn;

  logits(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>> {
    return this.#inTurn(() => this.#logitsOf(ids, signal), signal);
  }

  generate(request: GenerationRequest): Promise<void> {
    return this.#inTurn(async () => {
      for await (const batch of this.#generate(request)) if (request.onBatch(batch)) return;
    }, request.signal);
  }

  async *#generate(request: GenerationRequest): AsyncGenerator<TokenBatch, void> {
    const admittedAtMs = performance.now();
    const { prompt, maxTokens, endTokens, signal } = request;
    const { executor, sampler } = this.programs;
    const sequence = this.#sequence;
    const cachedTokens = await sequence.prefill(prompt, signal);
    const picker = await sampler({ ...request, freezingTokens: sequence.recurrent && endTokens });
    const ids = [...prompt];
    const limit = prompt.length + maxTokens;
    for (;;) {
      const end = Math.min(limit, executor.ropeLimit(ids.length) + 1);
      for await (const picks of this.#decode({ ids, end, picker, position: ids.length - 1 }, request)) {
        yield { ...picks, cachedTokens, admittedAtMs };
      }
      if (ids.length === limit || endTokens.has(ids.at(-1) as number)) return;
      // LongRoPE switches to its other frequencies here, which changes every cached key, so prefill runs again.
      await sequence.prefill(ids, signal);
    }
  }

  async standAside(): Promise<void> {
    this.#sequence.cached.hold([]);
  }

  async profile(signal?: AbortSignal): Promise<ModelProfile> {
    const { compiled, executor, pacer, prefill, vocabularySize } = this.programs;
    const { contextLength, capabilities } = compiled.options;
    const { timeKernels } = await import("../runtime/kernel-times.ts");
    const sequence = this.#sequence;
    await sequence.queue.settle();
    const wanted = PROFILE_TOKENS[capabilities.software ? "software" : "hardware"];
    const chunk = sequence.queue.longestStep(prefill, {
      position: 0,
      tokens: Math.min(wanted, contextLength - 1),
    });
    // The ids vary, so that they spread over the experts.
    const ids = Array.from({ length: chunk.tokens + 1 }, (_, index) => (97 * index) % vocabularySize);
    const time = (program: readonly Dispatch[], step = chunk) => {
      sequence.feed(ids, step);
      return timeKernels(executor, program, { step, roundTripMs: pacer.roundTripMs, signal });
    };
    await executor.reserve(ids.length);
    try {
      return {
        prefill: await time(programFor(prefill, chunk)),
        decode: await time(this.#forward, { position: chunk.tokens, tokens: 1 }),
      };
    } finally {
      sequence.wipe();
    }
  }

  async *#decode(run: DecodeRun, request: GenerationRequest): AsyncGenerator<Picks, void> {
    const { ids, end } = run;
    const { endTokens, constraint, signal } = request;
    const sequence = this.#sequence;
    const first = run.position;
    if (constraint) await this.#submitForward(first);
    while (ids.length < end) {
      await (constraint ? this.#submitConstrained(run) : this.#submitAhead(run, first));
      const picked = await sequence.queue.finishOldest();
      signal?.throwIfAborted();
      if (!picked) continue;
      const ending = picked.tokens.findIndex((token) => endTokens.has(token));
      const count = ending < 0 ? picked.tokens.length : ending + 1;
      const tokens = picked.tokens.slice(0, count);
      if (tokens.some((token) => token >= this.programs.vocabularySize)) throw this.#notFinite();
      ids.push(...tokens);
      sequence.cached.hold(ids.slice(0, run.position));
      if (ending >= 0) sequence.cached.endedAt(ids.length - 1);
      else if (constraint) for (const token of tokens) constraint.accept(token);
      yield { tokens, logprobs: picked.logprobs?.slice(0, count) };
      if (ending >= 0) return;
    }
  }

  /** Keeps the GPU's queue full of whole steps. */
  async #submitAhead(run: DecodeRun, first: number): Promise<void> {
    const { executor, pacer } = this.programs;
    const sequence = this.#sequence;
    while (run.position < run.end - 1 && !sequence.queue.isFull) {
      // The first token is submitted alone, to shorten the time to first token.
      const wanted = run.position === first ? 1 : Math.round(pacer.budget("decode"));
      const count = clamp(wanted, 1, Math.min(PICKED_SLOTS, run.end - 1 - run.position));
      await executor.reserve(run.position + count);
      sequence.cached.willWrite(run.position + count);
      const picks = this.#submitPicks(run, this.#forward, count);
      sequence.queue.track(pacer.measure("decode", count, picks));
    }
  }

  /**
   * A grammar's mask depends on the previous token, but only the sampler needs it. So the next forward pass
   * is queued right behind the sampler, and runs while the token is read back and the next mask is computed.
   */
  async #submitConstrained(run: DecodeRun): Promise<void> {
    if (run.position >= run.ids.length) return;
    run.picker.constrain();
    this.#sequence.queue.track(this.#submitPicks(run, [], 1));
    if (run.position < run.end - 1) await this.#submitForward(run.position);
  }

  async #submitForward(position: number): Promise<void> {
    const { executor } = this.programs;
    const { device } = executor;
    await executor.reserve(position + 1);
    this.#sequence.cached.willWrite(position + 1);
    const submit = () =>
      device.submit((encoder) => recordPass(encoder, this.#forward, [{ position, tokens: 1 }]));
    this.#sequence.queue.track(device.checked(submit).then(() => undefined));
  }

  /** Submits `count` steps, each of which runs `forward` and then picks a token. */
  async #submitPicks(run: DecodeRun, forward: readonly Dispatch[], count: number): Promise<Picks> {
    const { picker, position } = run;
    const steps = Array.from({ length: count }, (_, index) => ({ position: position + index, tokens: 1 }));
    run.position += count;
    const record = (encoder: GPUCommandEncoder) =>
      recordPass(encoder, forward.concat(picker.dispatches), steps);
    return picker.read(await this.#picked.read(record, picker.pickedBytes), steps);
  }

  #notFinite(): ShaderLMError {
    this.#sequence.wipe();
    return new ShaderLMError(
      "gpu-error",
      "The logits are not finite: the weights are damaged, or the GPU miscomputed.",
    );
  }
}
