/** A graph on plain tensors: one packed stage of a fixed size, whose inputs and outputs are pinned. */
import { type Resource, readbacks, spans, state, tensorBytes } from "../../../kernels/resources.ts";
import { spansOf } from "../../../kernels/shared/spans.ts";
import type { Operation, Tensor } from "../../graph/index.ts";
import type { Workload } from "../../runtime/load.ts";
import { SubmissionQueue } from "../../runtime/submission-queue.ts";

export interface PlainGraph {
  readonly operations: readonly Operation[];
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  /** Every tensor has a row for each position of each sequence. */
  readonly sequenceCount: number;
  readonly sequenceLength: number;
}

/** From the inputs' contents to the outputs', one run at a time. Rows are padded to whole vec4s. */
export type RunGraph = (inputs: readonly Float32Array<ArrayBuffer>[]) => Promise<Float32Array[]>;

export function plainGraphStages(graph: PlainGraph): Omit<Workload<"graph", RunGraph>, "weights"> {
  const { operations, inputs, outputs, sequenceCount, sequenceLength } = graph;
  const step = { position: 0, tokens: sequenceCount * sequenceLength };
  const { tokens } = step;
  const bufferOf = (tensor: Tensor) => state(`pinned${tensor.id}`, tensorBytes(tensor, tokens));
  const pinned = new Map([...inputs, ...outputs].map((tensor) => [tensor, bufferOf(tensor).name]));
  const results = [...new Set(outputs)];

  return {
    graphs: {
      stages: { graph: { operations, pinned, outputs, tokens, packed: true } },
      contextLength: sequenceLength,
      maxChunkTokens: 0,
      runnerBuffers: () => [
        ...[...pinned.keys()].map(bufferOf),
        ...results.flatMap((tensor) => readbacks(bufferOf(tensor))),
      ],
    },
    async createRunner({ compiled, executor, pacer }) {
      const stage = await executor.bindStage(compiled.stages.graph);
      const queue = new SubmissionQueue(executor.device, pacer);
      const readers = results.map((tensor) => executor.readbackOf(bufferOf(tensor)));
      executor.writeStep(step);
      executor.write(
        spans({ packed: true, chunkTokens: tokens }) as Resource,
        spansOf(Array(sequenceCount).fill(sequenceLength)),
      );
      return async (contents) => {
        await executor.reserve(sequenceLength);
        for (const [index, values] of contents.entries())
          executor.write(bufferOf(inputs[index] as Tensor), values);
        await queue.submit(queue.slicesOf(stage, step));
        await queue.finishAll();
        const read = await Promise.all(readers.map((reader) => reader.read()));
        return outputs.map((tensor) => new Float32Array(read[results.indexOf(tensor)] as ArrayBuffer));
      };
    },
  };
}
