/** The one load path: compiled graphs go onto a device, and their pipelines compile while their weights stream in. */
import { type UploadOptions, uploadWeights } from "../checkpoint/upload.ts";
import type { Compiled, Graphs } from "../compiler/compile.ts";
import type { Executor } from "./executor.ts";
import type { Pacer } from "./pacer.ts";

/** What a task runs on the GPU. */
export interface Workload<Name extends string, Runner> {
  readonly graphs: Graphs<Name>;
  /** The weights must stay readable, to load again after a lost device. */
  readonly weights: Pick<UploadOptions, "source" | "checkpoint">;
  /** Binds the stages. The weights are still on their way, so it must not run them. */
  createRunner(programs: Programs<Name>): Promise<Runner>;
  /** The self-test of kernels that the runner adds to the stages. It runs while the weights load. */
  testRunner?(programs: Programs<Name>): Promise<void>;
}

export interface Limits {
  /** The most requests that generate at once. */
  readonly maxConcurrency?: number;
  readonly maxMemoryBytes?: number;
  /** The part of `maxMemoryBytes` that is left for the image encoder. */
  readonly reservedBytes?: number;
  /** Whether a step may spend rows on drafts. The default is true. */
  readonly speculation?: boolean;
}

export interface Programs<Name extends string> {
  readonly compiled: Compiled<Name>;
  readonly executor: Executor;
  readonly pacer: Pacer;
  readonly limits?: Limits;
}

export async function loadWorkload<Name extends string, Runner>(
  workload: Workload<Name, Runner>,
  programs: Programs<Name>,
  { signal, onProgress }: Pick<UploadOptions, "signal" | "onProgress"> = {},
): Promise<Runner> {
  const { compiled, executor } = programs;
  const { device, pipelines, bufferOf } = executor;
  signal?.throwIfAborted();
  // Allocate every buffer first, so that running out of GPU memory fails before any weight is downloaded.
  await device.checked(() => compiled.resources.map(bufferOf));
  const [runner] = await Promise.all([
    workload.createRunner(programs),
    uploadWeights(compiled.resources, {
      ...workload.weights,
      device,
      pipelines,
      bufferOf,
      signal,
      onProgress,
    }),
  ]);
  signal?.throwIfAborted();
  return runner;
}
