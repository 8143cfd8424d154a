/** The host's side of the GPU's sampler: its settings and masks go in, and what it picked comes out. */
import type { Step } from "../../kernels/launch.ts";
import {
  MAX_TOP_LOGPROBS,
  PICKED_SLOTS,
  type SamplerKernels,
  type SamplerStage,
} from "../../kernels/sample/sample.ts";
import { ShaderLMError } from "../error.ts";
import type { Dispatch, Executor } from "../runtime/executor.ts";
import type { GenerationRequest, TokenBatch, TokenLogprobs } from "./types.ts";

/** The flags in an entry of `history`: see sampling.wgsl. */
const IN_PROMPT = 0x80000000;
const FREEZES = 0x40000000;
/** Below this a temperature is greedy in effect, and its inverse could overflow. */
const MIN_TEMPERATURE = 1e-6;
const ANY_DEPTH = 1e30;

export type Picks = Pick<TokenBatch, "tokens" | "logprobs">;

export interface SamplerRequest
  extends Pick<GenerationRequest, "prompt" | "sampling" | "topLogprobs" | "constraint"> {
  /** After one of these tokens, later steps leave the recurrent state unchanged. */
  freezingTokens?: ReadonlySet<number>;
}

/** The sampler as one request has set it up. */
export interface Picker {
  /** The dispatches that follow the decode program and pick one token. */
  readonly dispatches: readonly Dispatch[];
  /** How much of the buffer of picked tokens `read` needs. */
  readonly pickedBytes: number;
  /** Uploads the constraint's mask for the next token. */
  constrain(): void;
  read(picked: ArrayBuffer, steps: readonly Step[]): Picks;
}

export type Sampler = (request: SamplerRequest) => Promise<Picker>;

export async function createSampler(
  executor: Executor,
  kernels: SamplerKernels,
  vocabularySize: number,
): Promise<Sampler> {
  const { buffers } = kernels;
  const names = Object.keys(kernels.stages) as SamplerStage[];
  const bound: Partial<Record<SamplerStage, Dispatch[]>> = {};
  const bind = async (name: SamplerStage) => (bound[name] ??= await executor.bind(kernels.stages[name]));
  // A software GPU takes seconds to compile a stage, so it compiles each on first use.
  if (!executor.device.capabilities.software) await Promise.all(names.map(bind));
  const mask = new Uint32Array(buffers.mask.bytes / 4);

  return async ({ prompt, sampling, topLogprobs, constraint, freezingTokens }) => {
    const { temperature, topK, topP, minP, repetitionPenalty, frequencyPenalty, presencePenalty, logitBias } =
      sampling;
    const hasPenalties = repetitionPenalty !== 1 || frequencyPenalty !== 0 || presencePenalty !== 0;
    if (hasPenalties || freezingTokens) {
      const history = new Uint32Array(vocabularySize);
      for (const token of prompt) history[token] = IN_PROMPT;
      for (const token of freezingTokens ?? []) history[token] = (history[token] ?? 0) | FREEZES;
      executor.write(buffers.history, history);
    }
    if (logitBias.size > 0) {
      const bias = new Float32Array(vocabularySize);
      for (const [token, value] of logitBias) bias[token] = value;
      executor.write(buffers.bias, bias);
    }

    const draws = temperature >= MIN_TEMPERATURE;
    const maxDepth = minP > 0 ? -Math.log(minP) : ANY_DEPTH;
    // The fields of `Settings` in sampling.wgsl, in order.
    const settings = new Uint32Array(buffers.settings.bytes / 4);
    new BigInt64Array(settings.buffer)[0] = BigInt(sampling.seed);
    const floats = [
      draws ? 1 / temperature : 1,
      topK,
      topP,
      maxDepth,
      repetitionPenalty,
      frequencyPenalty,
      presencePenalty,
    ];
    new Float32Array(settings.buffer).set(floats, 2);
    const ranks = Math.min(topLogprobs ?? 0, vocabularySize);
    settings.set([Number(hasPenalties), logitBias.size, constraint ? 1 : 0, ranks], 2 + floats.length);
    executor.write(buffers.settings, settings);

    const needed: Record<SamplerStage, boolean> = {
      adjust: true,
      topK: draws && topK > 0 && topK < vocabularySize,
      topP: draws && topP < 1,
      draw: draws,
      pick: true,
      logprobs: topLogprobs !== undefined,
    };
    const stages = await Promise.all(names.filter((name) => needed[name]).map(bind));
    return {
      dispatches: stages.flat(),
      pickedBytes: needed.logprobs ? buffers.picked.bytes : 4 * PICKED_SLOTS,
      constrain() {
        const allowed = constraint?.allowed();
        if (allowed) mask.fill(0).set(allowed.subarray(0, mask.length));
        else mask.fill(0xffffffff);
        if (mask.every((word) => word === 0)) {
          throw new ShaderLMError("invalid-request", "No token can continue the reply in the required form.");
        }
        executor.write(buffers.mask, mask);
      },
      read(picked, steps) {
        const view = new DataView(picked);
        const slots = steps.map(({ position }) => position % PICKED_SLOTS);
        const tokens = slots.map((slot) => view.getUint32(4 * slot, true));
        if (!needed.logprobs) return { tokens };
        return { tokens, logprobs: slots.map((slot) => logprobsIn(view, slot, ranks)) };
      },
    };
  };
}

/** Reads one slot of `Picked` in sampling.wgsl. */
function logprobsIn(picked: DataView, slot: number, ranks: number): TokenLogprobs {
  const entry = (index: number) => {
    const offset = 4 * PICKED_SLOTS + 8 * (slot * (1 + MAX_TOP_LOGPROBS) + index);
    return { token: picked.getUint32(offset + 4, true), logprob: picked.getFloat32(offset, true) };
  };
  return { logprob: entry(0).logprob, top: Array.from({ length: ranks }, (_, rank) => entry(1 + rank)) };
}
