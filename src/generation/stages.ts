/** Generation is two stages of one graph. Prefill fills the KV cache, and decode turns each row's token into logits. */
import { roundUp } from "../../kernels/arithmetic.ts";
import { COPY } from "../../kernels/copy/copy.ts";
import type { Launch } from "../../kernels/launch.ts";
import { KEY_TILE, type Resource, readbacks } from "../../kernels/resources.ts";
import { samplerKernels } from "../../kernels/sample/sample.ts";
import { resourcesOf } from "../compiler/compile.ts";
import type { Operation, Tensor } from "../graph/operations.ts";
import type { Workload } from "../runtime/load.ts";
import { SUBMISSIONS_IN_FLIGHT } from "../runtime/submission-queue.ts";
import { bindGeneration, type GenerationStage } from "./programs.ts";
import { Runner } from "./runner.ts";
import { testSampler } from "./sampler-self-test.ts";

export type { GenerationStage };

const MAX_CHUNK_TOKENS = 2048;

/** `processLogits` gives a kernel that rewrites each row's logits before the sampler reads them. */
export function generationStages(
  { operations, logits }: { operations: readonly Operation[]; logits: Tensor },
  contextLength: number,
  processLogits?: (logits: Resource) => Launch,
): Omit<Workload<GenerationStage, Runner>, "weights"> {
  const vocabularySize = logits.width;
  const kernels = samplerKernels(vocabularySize, contextLength);
  const processors = processLogits ? [processLogits(kernels.buffers.logits)] : [];
  const pinned = new Map([[logits, kernels.buffers.logits.name]]);
  const decodeStage = { operations, pinned, outputs: [logits], tokens: 1 };
  return {
    graphs: {
      stages: {
        decode: decodeStage,
        // With no output, pruning drops the head and most of the last layer.
        prefill: { operations, pinned, outputs: [] },
      },
      contextLength,
      maxChunkTokens: Math.min(MAX_CHUNK_TOKENS, roundUp(contextLength, KEY_TILE)),
      runnerBuffers: () => [
        COPY,
        ...resourcesOf([...processors, ...Object.values(kernels.stages)]),
        ...readbacks(kernels.buffers.picked, SUBMISSIONS_IN_FLIGHT),
        ...readbacks(kernels.buffers.logits),
      ],
    },
    testRunner: ({ executor }) => testSampler(executor, kernels, vocabularySize),
    createRunner: async (programs) =>
      new Runner(await bindGeneration(programs, { decodeStage, kernels, processors, vocabularySize })),
  };
}
