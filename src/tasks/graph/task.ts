/** A graph on plain tensors: one packed program, whose inputs and outputs have buffers of their own. */

import { activation, type Resource, spans } from "../../../kernels/resources.ts";
import { spansOf } from "../../../kernels/shared/spans.ts";
import type { Target } from "../../../kernels/target.ts";
import { type CompiledBase, resourcesOf } from "../../compiler/compile.ts";
import { packedOperations } from "../../compiler/packed.ts";
import { plan } from "../../compiler/plan.ts";
import { select } from "../../compiler/select.ts";
import { ShaderLMError } from "../../error.ts";
import { Readback } from "../../gpu/readback.ts";
import type { Operation, Tensor } from "../../graph/index.ts";
import { submissionsOf, submit } from "../../runtime/submissions.ts";
import type { Role } from "../roles.ts";

export interface PlainGraph {
  readonly operations: readonly Operation[];
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  /** Every tensor has a row for each position of each sequence. */
  readonly sequenceCount: number;
  readonly sequenceLength: number;
}

/** From the inputs' contents to the outputs', one run at a time. Rows are padded to whole vectors. */
export type RunGraph = (inputs: readonly Float32Array<ArrayBuffer>[]) => Promise<Float32Array[]>;

export function plainGraphRole(graph: PlainGraph): Role<CompiledBase, RunGraph> {
  const { operations, inputs, outputs, sequenceCount, sequenceLength } = graph;
  const step = { position: 0, tokens: sequenceCount * sequenceLength };
  // A program of one token would decode, and decode's attention knows no spans.
  const tokens = operations.some(({ kind }) => kind === "attention") ? Math.max(step.tokens, 2) : step.tokens;
  const pinned = new Map([...inputs, ...outputs].map((tensor) => [tensor, `pinned${tensor.id}`]));

  return {
    compile({ capabilities, quantization }) {
      const target: Target = {
        capabilities,
        quantization: quantization === "auto" ? "none" : quantization,
        contextLength: sequenceLength,
        chunkTokens: tokens,
        tokens,
        packed: true,
        pinned,
      };
      const [launches = []] = plan([select(packedOperations(operations, outputs, {}), target)]);
      const ends = [...pinned.keys()].map((tensor) => activation(tensor, target));
      const resources = [
        ...new Map([...ends, ...resourcesOf(launches)].map((each) => [each.name, each])).values(),
      ];
      const oversized = resources.find(({ bytes }) => bytes > capabilities.maxBindingBytes);
      if (oversized) {
        const message = `A tensor of the graph takes ${oversized.bytes} bytes, but this GPU binds ${capabilities.maxBindingBytes}.`;
        throw new ShaderLMError("out-of-memory", message);
      }
      const results = outputs.map((tensor) => activation(tensor, target));
      return { target, prefill: [{ tokens, launches }], resources, results };
    },

    async bind(executor, { target, prefill, results }) {
      const { device } = executor;
      const dispatches = await executor.bind(prefill.flatMap(({ launches }) => launches));
      return (pacer) => {
        executor.writeStep(step);
        executor.write(spans(target) as Resource, spansOf(Array(sequenceCount).fill(sequenceLength)));
        const readbacks = results.map((resource) => new Readback(device, executor.bufferOf(resource)));
        return async (contents) => {
          for (const [index, values] of contents.entries())
            executor.write(activation(inputs[index] as Tensor, target), values);
          for (const { batch, flops } of submissionsOf(dispatches, step, pacer))
            await pacer.measure("prefill", flops, submit(device, batch, step));
          return Promise.all(readbacks.map(async (readback) => new Float32Array(await readback.read())));
        };
      };
    },
  };
}
