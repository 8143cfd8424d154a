/**
 * Drivers miscompile shaders, and say nothing. So while the weights upload, each distinct linear and attention of the
 * model solves a small problem whose answer the host computes. The problems run on the model's own pipelines, bound to
 * small buffers of their own. They thus test the very code that the model runs, and compile nothing more.
 */
import type { Program } from "../compiler/compile.ts";
import type { Device } from "../gpu/device.ts";
import type { Operation } from "../graph/operations.ts";
import type { Programs, Workload } from "./load.ts";
import { testAttention, writerOf } from "./self-test/attention.ts";
import { testLinear } from "./self-test/linear.ts";
import { Trial } from "./self-test/trial.ts";

/** Software GPUs skip the self-test: they are slow, and the project's tests run on those very drivers. */
export const needsSelfTest = ({ capabilities }: Device): boolean => !capabilities.software;

/** The same workload, whose load rejects with "gpu-error" if a kernel miscomputes. */
export function withSelfTest<Name extends string, Runner>(
  workload: Workload<Name, Runner>,
): Workload<Name, Runner> {
  return {
    ...workload,
    async createRunner(programs) {
      const [runner] = await Promise.all([
        workload.createRunner(programs),
        testKernels(programs),
        workload.testRunner?.(programs),
      ]);
      return runner;
    },
  };
}

/** A trial shrinks its activations to a few tokens, which it cannot do to pinned tensors. */
const unpinned = (program: Program) => ({ ...program, target: { ...program.target, pinned: undefined } });

/** Tests the model's stages, or programs that were `added` later, whose KV cache the stages' prefill fills. */
export async function testKernels(
  { compiled, executor }: Programs<string>,
  added?: readonly Program[],
): Promise<void> {
  const programs = Object.values(compiled.stages).flat().map(unpinned);
  const seen = new Set<string>();
  const trials: Promise<void>[] = [];
  for (const program of added?.map(unpinned) ?? programs) {
    const { launches, target } = program;
    // One trial runs all launches of an operation, such as the narrowing before a product.
    const tested = new Set<Operation>();
    for (const { name, shader, operation } of launches) {
      if (operation?.kind !== "linear" && operation?.kind !== "attention") continue;
      const writer = operation.kind === "attention" ? writerOf(operation, program, programs) : undefined;
      const key = `${name} ${writer?.name} ${target.packed} ${Object.values(shader.constants)}`;
      if (seen.has(key)) continue;
      seen.add(key);
      if (tested.has(operation)) continue;
      tested.add(operation);
      const trial = new Trial(executor);
      const testing =
        operation.kind === "linear"
          ? testLinear(trial, { operation, target })
          : writer && testAttention(trial, { operation, target }, writer);
      if (testing) trials.push(testing.finally(() => trial.executor.destroy()));
    }
  }
  await Promise.all(trials);
}
