/** From a model's files to what the engine sees of it. */
import { bytesOf, type CompiledBase } from "../compiler/compile.ts";
import { snapshotsOf } from "../compiler/fit.ts";
import type { Runner } from "../generation/runner.ts";
import type { Model, ModelEmbedder } from "../generation/types.ts";
import type { ModelInfo } from "../runtime/info.ts";
import { keepSession, type Session, type SessionOptions } from "../runtime/session.ts";
import type { Source } from "../sources/source.ts";
import { readBlueprint } from "./blueprint.ts";
import type { Embedder } from "./embed/embedder.ts";
import { type ModelCode, roleOf } from "./roles.ts";
import { mainFormat } from "./size.ts";

/** Loads a model onto a GPU device of its own. The source must stay readable until the model is disposed. */
export async function loadModel(source: Source, options: SessionOptions): Promise<Model> {
  const blueprint = await readBlueprint(source, options);
  const session = await keepSession({ source, checkpoint: blueprint.checkpoint }, roleOf(blueprint), options);
  // The engine asks a model only for what it can do.
  const runner = async () => (await session.work()) as Runner;
  const embed: ModelEmbedder["embed"] = async (sequences, signal) =>
    ((await session.work()) as Embedder).embed(sequences, signal);

  return {
    get info() {
      return describe(blueprint.architecture, session.latest());
    },
    embedder: "embedding" in blueprint ? { ...blueprint.embedding, embed } : undefined,
    logits: async (ids, signal) => (await runner()).logits(ids, signal),
    async *generate(request) {
      yield* (await runner()).generate(request);
    },
    profile: async ({ signal } = {}) => (await runner()).profile(signal),
    dispose: session.dispose,
  };
}

function describe(architecture: string, { compiled, executor }: Session<ModelCode, unknown>): ModelInfo {
  const { device } = executor;
  const ifHeld = (bytes: number) => (device.bytes > 0 ? bytes : 0);
  return {
    architecture,
    contextLength: compiled.target.contextLength,
    vocabularySize: compiled.vocabularySize,
    weightFormat: mainFormat(compiled),
    gpuBytes: device.bytes,
    weightBytes: ifHeld(bytesOf(compiled, "matrix", "vector")),
    cacheBytes: ifHeld(
      executor.bytesOf("cache") + (1 + snapshotsOf(compiled)) * executor.bytesOf("recurrent"),
    ),
    adapter: device.adapter,
    kernelTier: tierOf(compiled),
  };
}

function tierOf({ prefill }: CompiledBase): ModelInfo["kernelTier"] {
  const launches = prefill.flatMap((program) => program.launches);
  const tiers = ["subgroup-matrix", "int8"] as const;
  return tiers.find((tier) => launches.some((launch) => launch.tier === tier)) ?? "portable";
}
