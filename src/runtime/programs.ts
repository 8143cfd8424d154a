/** From a model's files to programs that are ready to run. */
import type { Compiled } from "../compiler/compile.ts";
import { compileToFit, type FitOptions } from "../compiler/fit.ts";
import type { Capabilities } from "../gpu/capabilities.ts";
import type { Device } from "../gpu/device.ts";
import type { Source } from "../loader/source.ts";
import { uploadWeights } from "../loader/upload.ts";
import type { WeightResource } from "../loader/upload-plan.ts";
import { type Blueprint, readBlueprint } from "./blueprint.ts";
import { type Dispatch, Executor } from "./executor.ts";
import { createSampler, type Sampler } from "./sampler.ts";
import type { LoadOptions } from "./types.ts";

/** Choices that tests and benchmarks take out of the compiler's hands. */
export interface Tuning extends Pick<FitOptions, "rules" | "tiles" | "maxChunkTokens"> {
  /** In place of the device's own, to leave features unused or lower a limit. */
  readonly capabilities?: Partial<Capabilities>;
  /** How many positions the cache has room for at first. */
  readonly firstPositions?: number;
}

type ProgramOptions = Omit<LoadOptions, "gpu" | "kernels"> & Tuning;

export interface Programs {
  readonly compiled: Compiled;
  readonly executor: Executor;
  readonly decode: readonly Dispatch[];
  readonly prefill: readonly { readonly tokens: number; readonly dispatches: readonly Dispatch[] }[];
  readonly sampler: Sampler;
}

/** All the steps in one, for a caller that brings its own device. */
export async function loadPrograms(
  device: Device,
  source: Source,
  options: ProgramOptions,
): Promise<Programs> {
  const blueprint = await readBlueprint(source, options);
  const compiled = compileFor(device, blueprint, options);
  return buildPrograms(device, { source, blueprint, compiled }, options);
}

/** Refuses a model that would not fit. */
export function compileFor(device: Device, blueprint: Blueprint, options: ProgramOptions): Compiled {
  const { operations, logits, contextLength } = blueprint;
  const { quantization = "auto" } = options;
  const capabilities = { ...device.capabilities, ...options.capabilities };
  return compileToFit(operations, logits, { ...options, quantization, contextLength, capabilities });
}

export const weightsOf = ({ resources }: Pick<Compiled, "resources">): WeightResource[] =>
  resources.filter((resource) => resource.kind === "matrix" || resource.kind === "vector");

export async function buildPrograms(
  device: Device,
  { source, blueprint, compiled }: { source: Source; blueprint: Blueprint; compiled: Compiled },
  options: ProgramOptions,
): Promise<Programs> {
  options.signal?.throwIfAborted();
  const { checkpoint } = blueprint;
  const executor = new Executor(device, options.firstPositions);
  const { pipelines, bufferOf } = executor;
  // Memory that the GPU does not have shows here, before anything is downloaded.
  await device.checked(() => compiled.resources.map(bufferOf));
  // Pipelines compile while the weights download.
  const [, decode, prefill, sampler] = await Promise.all([
    uploadWeights(weightsOf(compiled), { ...options, device, pipelines, source, checkpoint, bufferOf }),
    executor.bind(compiled.decode),
    Promise.all(
      compiled.prefill.map(async ({ tokens, launches }) => ({
        tokens,
        dispatches: await executor.bind(launches),
      })),
    ),
    createSampler(executor, compiled.sampler, compiled.vocabularySize),
  ]);
  options.signal?.throwIfAborted();
  return { compiled, executor, decode, prefill, sampler };
}
