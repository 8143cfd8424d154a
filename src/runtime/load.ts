import { bytesOf, type Compiled } from "../compiler/compile.ts";
import { type Device, openDevice } from "../gpu/device.ts";
import type { Source } from "../loader/source.ts";
import type { ModelInfo } from "./info.ts";
import { Pacer } from "./pacer.ts";
import { loadPrograms, type Programs, type Tuning } from "./programs.ts";
import { Runner } from "./runner.ts";
import type { LoadOptions, Model } from "./types.ts";

/** Loads a model onto a GPU device of its own. */
export async function loadModel(source: Source, options: LoadOptions & Tuning): Promise<Model> {
  const device = await openDevice(options.gpu, { portable: options.kernels === "portable" });
  try {
    const programs = await loadPrograms(device, source, options);
    const pacer = new Pacer(await measureRoundTripMs(device));
    const runner = await device.checked(() => new Runner(programs, pacer));
    return {
      info: describe(programs),
      logits: (ids, signal) => runner.logits(ids, signal),
      generate: (request) => runner.generate(request),
      dispose: () => device.destroy(),
    };
  } catch (error) {
    device.destroy();
    throw error;
  }
}

/** How long the GPU takes to answer when it has nothing to do. Some browsers poll only every 100 ms. */
async function measureRoundTripMs(device: Device): Promise<number> {
  const times: number[] = [];
  while (times.length < 3) {
    const start = performance.now();
    await device.checked(() => {
      device.submit(() => {});
      return device.handle.queue.onSubmittedWorkDone();
    });
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[1] ?? 0;
}

function describe({ architecture, compiled, executor: { device } }: Programs): ModelInfo {
  const uses = (kernel: string) =>
    compiled.prefill.some(({ launches }) => launches.some(({ name }) => name.startsWith(kernel)));
  return {
    architecture,
    contextLength: compiled.target.contextLength,
    vocabularySize: compiled.vocabularySize,
    weightFormat: mainFormat(compiled),
    gpuBytes: device.bytes,
    weightBytes: bytesOf(compiled, "matrix", "vector"),
    cacheBytes: bytesOf(compiled, "cache"),
    adapter: device.adapter,
    kernelTier: uses("matmul-matrix") ? "subgroup-matrix" : uses("matmul-int8") ? "int8" : "portable",
  };
}

function mainFormat({ resources }: Compiled): string {
  const quads = new Map<string, number>();
  for (const { part } of resources.filter((resource) => resource.kind === "matrix")) {
    const { format, experts, weight } = part;
    quads.set(format.name, (quads.get(format.name) ?? 0) + experts * part.quads * weight.columns);
  }
  return [...quads].reduce((most, entry) => (entry[1] > most[1] ? entry : most))[0];
}
