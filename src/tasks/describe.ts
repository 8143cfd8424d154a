/** The facts that `engine.info` and `inspectModel` give. */
import { bytesOf, type Compiled, kernelTierOf } from "../compiler/compile.ts";
import type { ModelInfo } from "../runtime/info.ts";
import type { Programs } from "../runtime/load.ts";
import type { Task } from "./task.ts";

/** What is known before any weight is read. */
export function describeCompiled({ architecture, capabilities }: Task, { options, resources }: Compiled) {
  const weights = new Map<string, number>();
  for (const { part } of resources.filter((resource) => resource.kind === "matrix")) {
    const { format, experts, quads, weight } = part;
    weights.set(format.name, (weights.get(format.name) ?? 0) + experts * quads * weight.columns);
  }
  const [weightFormat] = [...weights].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
  return {
    architecture,
    capabilities: [...capabilities],
    contextLength: options.contextLength,
    weightFormat,
  };
}

export function describeModel(task: Task, { compiled, executor }: Programs<string>): ModelInfo {
  const { device } = executor;
  const ifHeld = (bytes: number) => (device.bytes > 0 ? bytes : 0);
  return {
    ...describeCompiled(task, compiled),
    vocabularySize: task.vocabularySize,
    gpuBytes: device.bytes,
    weightBytes: ifHeld(bytesOf(compiled, "matrix", "vector")),
    cacheBytes: ifHeld(executor.bytesOf("cache", "recurrent")),
    adapter: device.adapter,
    kernelTier: kernelTierOf(compiled),
  };
}
