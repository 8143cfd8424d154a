/** The host's side of the GPU's sampler: each sequence's settings and masks go in, and what it picked comes out. */
import type { Launch } from "../../kernels/launch.ts";
import {
  MAX_TOP_LOGPROBS,
  PICKED_SLOTS,
  SAMPLER_STAGES,
  type SamplerKernels,
  type SamplerStage,
  SETTINGS_BYTES,
} from "../../kernels/sample/sample.ts";
import { ShaderLMError } from "../error.ts";
import type { Dispatch, Executor } from "../runtime/executor.ts";
import type { GenerationRequest, TokenBatch, TokenLogprobs } from "./types.ts";

/** The flags in an entry of `history`: see picked.wgsl. */
const IN_PROMPT = 0x80000000;
const FREEZES = 0x40000000;
/** Below this a temperature is greedy in effect, and its inverse could overflow. */
const MIN_TEMPERATURE = 1e-6;
const ANY_DEPTH = 1e30;

export type Picks = Pick<TokenBatch, "tokens" | "logprobs" | "predicted">;

export interface SamplerRequest
  extends Pick<GenerationRequest, "prompt" | "sampling" | "topLogprobs" | "constraint"> {
  /** After one of these tokens, later steps leave the recurrent state unchanged. */
  freezingTokens?: ReadonlySet<number>;
}

/** One request's part of the sampler: its settings, its mask and its picked tokens. */
export interface Picker {
  readonly stages: readonly SamplerStage[];
  /** Writes the request's settings for a sequence, whose `ids` are the prompt and the reply so far. */
  start(sequence: number, ids: readonly number[]): void;
  /** Works out the constraint's mask for the next token, unless that is done. */
  prepareMask(): void;
  writeMask(sequence: number): void;
  /** Tells the constraint of a token. */
  accept(token: number): void;
  /** Reads `count` slots of the picked tokens. */
  read(picked: ArrayBuffer, first: number, count: number): Picks;
}

export interface Sampler {
  pickerFor(request: SamplerRequest): Picker;
  /** Must have resolved before a picker's stages run. */
  compile(stages: readonly SamplerStage[]): Promise<void>;
  /** The dispatches that follow the decode program, and pick a token for each row. */
  dispatchesFor(pickers: readonly Picker[]): Dispatch[];
  /** How much of the buffer of picked tokens these pickers read. */
  pickedBytesFor(pickers: readonly Picker[]): number;
}

export async function createSampler(
  executor: Executor,
  kernels: SamplerKernels,
  vocabularySize: number,
  logitsProcessors: readonly Launch[] = [],
): Promise<Sampler> {
  const processors = await executor.bind(logitsProcessors);
  const bound: Partial<Record<SamplerStage, Dispatch[]>> = {};
  const compile = async (stages: readonly SamplerStage[]) => {
    await Promise.all(
      stages.map(async (stage) => (bound[stage] ??= await executor.bind([kernels.stages[stage]]))),
    );
  };
  // A software GPU takes seconds to compile a stage, so it compiles each on first use.
  if (!executor.device.capabilities.software) await compile(SAMPLER_STAGES);
  const anyNeeds = (pickers: readonly Picker[], stage: SamplerStage) =>
    pickers.some(({ stages }) => stages.includes(stage));
  return {
    compile,
    pickerFor: (request) => pickerFor(request, { executor, kernels, vocabularySize }),
    dispatchesFor: (pickers) =>
      processors.concat(SAMPLER_STAGES.flatMap((stage) => (anyNeeds(pickers, stage) && bound[stage]) || [])),
    pickedBytesFor: (pickers) =>
      anyNeeds(pickers, "logprobs") ? kernels.buffers.picked.bytes : 4 * PICKED_SLOTS,
  };
}

function pickerFor(
  { prompt, sampling, topLogprobs, constraint, freezingTokens }: SamplerRequest,
  {
    executor,
    kernels,
    vocabularySize,
  }: { executor: Executor; kernels: SamplerKernels; vocabularySize: number },
): Picker {
  const { buffers } = kernels;
  const { temperature, topK, topP, minP, repetitionPenalty, frequencyPenalty, presencePenalty, logitBias } =
    sampling;
  const hasPenalties = repetitionPenalty !== 1 || frequencyPenalty !== 0 || presencePenalty !== 0;
  const draws = temperature >= MIN_TEMPERATURE;
  const ranks = Math.min(topLogprobs ?? 0, vocabularySize);
  const [cutsByCount, cutsByMass] = [draws && topK > 0 && topK < vocabularySize, draws && topP < 1];
  const needed: Record<SamplerStage, boolean> = {
    adjust: true,
    count: cutsByCount || cutsByMass,
    topK: cutsByCount,
    topP: cutsByMass,
    draw: draws,
    pick: true,
    logprobs: topLogprobs !== undefined,
  };
  const mask = new Uint32Array(constraint ? buffers.mask.bytes / 4 : 0);
  let isMaskReady = false;

  /** The fields of `Settings` in sampling.wgsl, in order. */
  function settings(): Uint32Array<ArrayBuffer> {
    const words = new Uint32Array(SETTINGS_BYTES / 4);
    new BigInt64Array(words.buffer)[0] = BigInt(sampling.seed);
    const maxDepth = minP > 0 ? -Math.log(minP) : ANY_DEPTH;
    const floats = [
      draws ? 1 / temperature : 1,
      topK,
      topP,
      maxDepth,
      repetitionPenalty,
      frequencyPenalty,
      presencePenalty,
    ];
    new Float32Array(words.buffer).set(floats, 2);
    const stageBits = SAMPLER_STAGES.reduce(
      (bits, stage, index) => bits | (Number(needed[stage]) << index),
      0,
    );
    words.set(
      [Number(hasPenalties), logitBias.size, constraint ? 1 : 0, ranks, stageBits],
      2 + floats.length,
    );
    return words;
  }

  return {
    stages: SAMPLER_STAGES.filter((stage) => needed[stage]),
    start(sequence, ids) {
      if (hasPenalties || freezingTokens) {
        const history = new Uint32Array(vocabularySize);
        for (const token of prompt) history[token] = IN_PROMPT;
        for (const token of ids.slice(prompt.length)) history[token] = (history[token] ?? 0) + 1;
        for (const token of freezingTokens ?? []) history[token] = (history[token] ?? 0) | FREEZES;
        executor.write(buffers.history, history, sequence * buffers.history.bytes);
      }
      if (logitBias.size > 0) {
        const bias = new Float32Array(vocabularySize);
        for (const [token, value] of logitBias) bias[token] = value;
        executor.write(buffers.bias, bias, sequence * buffers.bias.bytes);
      }
      executor.write(buffers.settings, settings(), sequence * SETTINGS_BYTES);
    },
    prepareMask() {
      if (isMaskReady || !constraint) return;
      const allowed = constraint.allowed();
      if (allowed) mask.fill(0).set(allowed.subarray(0, mask.length));
      else mask.fill(0xffffffff);
      if (mask.every((word) => word === 0))
        throw new ShaderLMError("invalid-request", "No token can continue the reply in the required form.");
      isMaskReady = true;
    },
    writeMask(sequence) {
      if (isMaskReady) executor.write(buffers.mask, mask, sequence * buffers.mask.bytes);
    },
    accept(token) {
      isMaskReady = false;
      constraint?.accept(token);
    },
    read(picked, first, count) {
      const view = new DataView(picked);
      const slots = Array.from({ length: count }, (_, index) => first + index);
      const tokens = slots.map((slot) => view.getUint32(4 * slot, true));
      if (!needed.logprobs) return { tokens };
      return { tokens, logprobs: slots.map((slot) => logprobsIn(view, slot, ranks)) };
    },
  };
}

/** Reads one slot of `Picked` in picked.wgsl. */
function logprobsIn(picked: DataView, slot: number, ranks: number): TokenLogprobs {
  const entry = (index: number) => {
    const offset = 4 * PICKED_SLOTS + 8 * (slot * (1 + MAX_TOP_LOGPROBS) + index);
    return { token: picked.getUint32(offset + 4, true), logprob: picked.getFloat32(offset, true) };
  };
  return { logprob: entry(0).logprob, top: Array.from({ length: ranks }, (_, rank) => entry(1 + rank)) };
}
