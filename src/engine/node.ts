/** The package's entry point in Node. */
import { deleteCached, listCached } from "./cached-models.ts";
import { inspect } from "./inspect.ts";
import type {
  CachedModel,
  DeleteCachedOptions,
  EngineOptions,
  ListCachedOptions,
  ModelInspection,
  ModelSource,
} from "./load-types.ts";
import { createNodeEngine, node } from "./node-platform.ts";
import { readModelId, readOptions } from "./options.ts";
import type { Engine } from "./types.ts";

export { ShaderLMError } from "../error.ts";

export function createEngine(source: ModelSource, options?: EngineOptions): Promise<Engine> {
  return createNodeEngine(source, options);
}

export async function inspectModel(source: ModelSource, options?: EngineOptions): Promise<ModelInspection> {
  return inspect(readOptions(source, options), node);
}

export function listCachedModels(options?: ListCachedOptions): Promise<CachedModel[]> {
  return listCached(options, node.openStore);
}

export async function deleteCachedModel(id: string, options?: DeleteCachedOptions): Promise<void> {
  return deleteCached(readModelId(id), options, { openStore: node.openStore });
}
