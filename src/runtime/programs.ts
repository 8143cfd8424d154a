/** From a model's files to programs that are ready to run. */
import type { Compiled } from "../compiler/compile.ts";
import { compileToFit, type FitOptions } from "../compiler/fit.ts";
import type { Capabilities } from "../gpu/capabilities.ts";
import type { Device } from "../gpu/device.ts";
import type { Source } from "../loader/source.ts";
import { uploadWeights } from "../loader/upload.ts";
import { readBlueprint } from "./blueprint.ts";
import { type Dispatch, Executor } from "./executor.ts";
import { createSampler, type Sampler } from "./sampler.ts";
import type { LoadOptions } from "./types.ts";

/** Choices that tests and benchmarks take out of the compiler's hands. */
export interface Tuning extends Pick<FitOptions, "rules" | "tiles" | "maxChunkTokens"> {
  /** In place of the device's own, to leave features unused or lower a limit. */
  readonly capabilities?: Partial<Capabilities>;
}

export interface Programs {
  readonly architecture: string;
  readonly compiled: Compiled;
  readonly executor: Executor;
  readonly decode: readonly Dispatch[];
  readonly prefill: readonly { readonly tokens: number; readonly dispatches: readonly Dispatch[] }[];
  readonly sampler: Sampler;
}

export async function loadPrograms(
  device: Device,
  source: Source,
  options: Omit<LoadOptions, "gpu" | "kernels"> & Tuning,
): Promise<Programs> {
  const { architecture, contextLength, checkpoint, operations, logits } = await readBlueprint(
    source,
    options,
  );
  const { quantization = "auto" } = options;
  const capabilities = { ...device.capabilities, ...options.capabilities };
  const compiled = compileToFit(operations, logits, {
    ...options,
    quantization,
    contextLength,
    capabilities,
  });
  options.signal?.throwIfAborted();

  const executor = new Executor(device);
  const { pipelines, bufferOf } = executor;
  await device.checked(() => compiled.resources.map(bufferOf));
  const weights = compiled.resources.filter(
    (resource) => resource.kind === "matrix" || resource.kind === "vector",
  );
  // Pipelines compile while the weights download.
  const [, decode, prefill, sampler] = await Promise.all([
    uploadWeights(weights, { ...options, device, pipelines, source, checkpoint, bufferOf }),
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
  return { architecture, compiled, executor, decode, prefill, sampler };
}
