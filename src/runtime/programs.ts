/** From a model's files to programs that are ready to run. */

import type { Checkpoint } from "../checkpoint/types.ts";
import { uploadWeights } from "../checkpoint/upload.ts";
import type { WeightResource } from "../checkpoint/upload-plan.ts";
import type { Compiled, CompiledBase } from "../compiler/compile.ts";
import { compileToFit, type FitOptions } from "../compiler/fit.ts";
import { createSampler, type Sampler } from "../generation/sampler.ts";
import type { LoadOptions } from "../generation/types.ts";
import type { Capabilities } from "../gpu/capabilities.ts";
import type { Device } from "../gpu/device.ts";
import type { Source } from "../sources/source.ts";
import { readBlueprint } from "../tasks/blueprint.ts";
import { type Dispatch, Executor } from "./executor.ts";
import type { Prefill } from "./submissions.ts";

/** Choices that tests and benchmarks take out of the compiler's hands. */
export interface Tuning extends Pick<FitOptions, "rules" | "tiles" | "maxChunkTokens"> {
  /** In place of the device's own, to leave features unused or lower a limit. */
  readonly capabilities?: Partial<Capabilities>;
  /** How many positions the cache has room for at first. */
  readonly firstPositions?: number;
}

type ProgramOptions = Omit<LoadOptions, "gpu" | "kernels"> & Tuning;

/** What the compiler is told by the device and the options, rather than by the model. */
export type DeviceChoices = Omit<FitOptions, "contextLength">;

export interface WeightFiles {
  readonly source: Pick<Source, "readRange" | "ignoresRange">;
  readonly checkpoint: Checkpoint;
}

export interface Programs {
  readonly compiled: Compiled;
  readonly executor: Executor;
  readonly decode: readonly Dispatch[];
  readonly prefill: Prefill;
  readonly sampler: Sampler;
}

/** All the steps in one, for a caller that brings its own device. */
export async function loadPrograms(
  device: Device,
  source: Source,
  options: ProgramOptions,
): Promise<Programs> {
  const blueprint = await readBlueprint(source, options);
  if (!("logits" in blueprint)) throw new RangeError(`${source.name} does not generate.`);
  const { operations, logits, contextLength, checkpoint } = blueprint;
  const compiled = compileToFit(operations, logits, { ...choicesFor(device, options), contextLength });
  const executor = new Executor(device, options.firstPositions);
  return loadOnto(executor, { source, checkpoint, compiled, bind: bindPrograms }, options);
}

export function choicesFor(device: Device, options: ProgramOptions): DeviceChoices {
  const { quantization = "auto" } = options;
  return { ...options, quantization, capabilities: { ...device.capabilities, ...options.capabilities } };
}

export const weightsOf = ({ resources }: Pick<Compiled, "resources">): WeightResource[] =>
  resources.filter((resource) => resource.kind === "matrix" || resource.kind === "vector");

/** Fills the executor's buffers with the weights, and gives what `bind` makes meanwhile. */
export async function loadOnto<Code extends CompiledBase, Bound>(
  executor: Executor,
  load: WeightFiles & { compiled: Code; bind(executor: Executor, compiled: Code): Promise<Bound> },
  options: ProgramOptions,
): Promise<Bound> {
  options.signal?.throwIfAborted();
  const { source, checkpoint, compiled, bind } = load;
  const { device, pipelines, bufferOf } = executor;
  // Memory that the GPU does not have shows here, before anything is downloaded.
  await device.checked(() => compiled.resources.map(bufferOf));
  // Pipelines compile while the weights download.
  const [, bound] = await Promise.all([
    uploadWeights(weightsOf(compiled), { ...options, device, pipelines, source, checkpoint, bufferOf }),
    bind(executor, compiled),
  ]);
  options.signal?.throwIfAborted();
  return bound;
}

export async function bindPrograms(executor: Executor, compiled: Compiled): Promise<Programs> {
  const [decode, prefill, sampler] = await Promise.all([
    executor.bind(compiled.decode),
    bindPrefill(executor, compiled),
    createSampler(executor, compiled.sampler, compiled.vocabularySize),
  ]);
  return { compiled, executor, decode, prefill, sampler };
}

export function bindPrefill(executor: Executor, { prefill }: CompiledBase): Promise<Prefill> {
  return Promise.all(
    prefill.map(async ({ tokens, launches }) => ({ tokens, dispatches: await executor.bind(launches) })),
  );
}
