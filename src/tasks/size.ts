/** What a load would take, from the model's headers and the GPU's limits. No weight is read. */

import { type FileRange, planReads } from "../checkpoint/upload-plan.ts";
import type { CompiledBase } from "../compiler/compile.ts";
import { memoryOf } from "../compiler/fit.ts";
import type { LoadOptions } from "../generation/types.ts";
import { openDevice } from "../gpu/device.ts";
import type { ModelInfo } from "../runtime/info.ts";
import { choicesFor, weightsOf } from "../runtime/programs.ts";
import type { Source } from "../sources/source.ts";
import { readBlueprint } from "./blueprint.ts";
import { roleOf } from "./roles.ts";

export interface ModelSize extends Pick<ModelInfo, "architecture" | "contextLength" | "weightFormat"> {
  /** Once the context is full. */
  gpuBytes: number;
  /** The parts of the checkpoint that a load reads. */
  reads: FileRange[];
}

/** Refuses a model with the error that `loadModel` would give. */
export async function sizeModel(source: Source, options: LoadOptions): Promise<ModelSize> {
  const blueprint = await readBlueprint(source, options);
  const { architecture, contextLength, checkpoint } = blueprint;
  const { gpu, adapter, kernels } = options;
  const device = await openDevice(gpu, { adapter, portable: kernels === "portable" });
  device.destroy();
  const compiled = roleOf(blueprint).compile(choicesFor(device, options));
  return {
    architecture,
    contextLength,
    weightFormat: mainFormat(compiled),
    gpuBytes: memoryOf(compiled),
    reads: planReads(weightsOf(compiled), checkpoint).flatMap(({ ranges }) => ranges),
  };
}

export function mainFormat({ resources }: CompiledBase): string {
  const quads = new Map<string, number>();
  for (const { part } of resources.filter((resource) => resource.kind === "matrix")) {
    const { format, experts, weight } = part;
    quads.set(format.name, (quads.get(format.name) ?? 0) + experts * part.quads * weight.columns);
  }
  return [...quads].reduce((most, entry) => (entry[1] > most[1] ? entry : most))[0];
}
