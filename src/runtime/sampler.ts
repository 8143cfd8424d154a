import type { SamplerKernels, SamplerStage } from "../../kernels/sample/sample.ts";
import type { Dispatch, Executor } from "./executor.ts";
import type { Sampling } from "./types.ts";

/** Marks a token of the prompt in the history, as in sampling.wgsl. */
const IN_PROMPT = 0x80000000;
/** Below this a temperature is greedy in effect, and its inverse could overflow. */
const MIN_TEMPERATURE = 1e-6;
const ANY_DEPTH = 1e30;

/** Sets the GPU's sampler up for a request, and gives the dispatches that pick each of its tokens. */
export type Sampler = (sampling: Sampling, prompt: readonly number[]) => Dispatch[];

export async function createSampler(
  executor: Executor,
  kernels: SamplerKernels,
  vocabularySize: number,
): Promise<Sampler> {
  const { buffers } = kernels;
  const names = Object.keys(kernels.stages) as SamplerStage[];
  const stages = await Promise.all(
    names.map(async (name) => ({ name, dispatches: await executor.bind(kernels.stages[name]) })),
  );

  return (sampling, prompt) => {
    const { temperature, topK, topP, minP, repetitionPenalty, frequencyPenalty, presencePenalty, logitBias } =
      sampling;
    const hasPenalties = repetitionPenalty !== 1 || frequencyPenalty !== 0 || presencePenalty !== 0;
    if (hasPenalties) {
      const history = new Uint32Array(vocabularySize);
      for (const token of prompt) history[token] = IN_PROMPT;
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
    settings.set([Number(hasPenalties), logitBias.size], 2 + floats.length);
    executor.write(buffers.settings, settings);

    const needed: Record<SamplerStage, boolean> = {
      adjust: true,
      topK: draws && topK > 0 && topK < vocabularySize,
      topP: draws && topP < 1,
      draw: draws,
      pick: true,
    };
    return stages.flatMap(({ name, dispatches }) => (needed[name] ? dispatches : []));
  };
}
