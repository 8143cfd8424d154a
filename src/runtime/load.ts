/** A model that outlives its GPU device: after that is lost, the next request loads it again. */
import { bytesOf, type Compiled } from "../compiler/compile.ts";
import { SNAPSHOTS } from "../compiler/fit.ts";
import { ShaderLMError } from "../error.ts";
import type { Source } from "../loader/source.ts";
import { readBlueprint } from "./blueprint.ts";
import type { ModelInfo } from "./info.ts";
import type { Programs } from "./programs.ts";
import type { Runner } from "./runner.ts";
import { openSession, type SessionOptions } from "./session.ts";
import { mainFormat } from "./size.ts";
import type { Model } from "./types.ts";

/** Loads a model onto a GPU device of its own. The source must stay readable until the model is disposed. */
export async function loadModel(source: Source, options: SessionOptions): Promise<Model> {
  const blueprint = await readBlueprint(source, options);
  let session = await openSession(source, blueprint, options);
  const device = () => session.programs.executor.device;
  const disposal = new AbortController();

  /** An aborted request still waits for the reload, which the next one would need anyway. */
  async function runner(): Promise<Runner> {
    disposal.signal.throwIfAborted();
    if (!device().isLost) return session.runner;
    device().destroy();
    const fresh = { adapter: undefined, onProgress: undefined, signal: disposal.signal };
    session = await openSession(source, blueprint, { ...session.options, ...fresh });
    if (disposal.signal.aborted) device().destroy();
    return session.runner;
  }

  return {
    get info() {
      return describe(blueprint.architecture, session.programs);
    },
    logits: async (ids, signal) => (await runner()).logits(ids, signal),
    async *generate(request) {
      yield* (await runner()).generate(request);
    },
    profile: async ({ signal } = {}) => (await runner()).profile(signal),
    dispose() {
      disposal.abort(new ShaderLMError("disposed", "The engine was disposed."));
      device().destroy();
    },
  };
}

function describe(architecture: string, { compiled, executor }: Programs): ModelInfo {
  const { device } = executor;
  const ifHeld = (bytes: number) => (device.bytes > 0 ? bytes : 0);
  return {
    architecture,
    contextLength: compiled.target.contextLength,
    vocabularySize: compiled.vocabularySize,
    weightFormat: mainFormat(compiled),
    gpuBytes: device.bytes,
    weightBytes: ifHeld(bytesOf(compiled, "matrix", "vector")),
    cacheBytes: ifHeld(executor.bytesOf("cache") + (1 + SNAPSHOTS) * executor.bytesOf("recurrent")),
    adapter: device.adapter,
    kernelTier: tierOf(compiled),
  };
}

function tierOf({ prefill }: Compiled): ModelInfo["kernelTier"] {
  const launches = prefill.flatMap((program) => program.launches);
  const tiers = ["subgroup-matrix", "int8"] as const;
  return tiers.find((tier) => launches.some((launch) => launch.tier === tier)) ?? "portable";
}
