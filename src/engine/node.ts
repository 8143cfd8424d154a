/** The package's entry point in Node. */
import type { EnginePort } from "../protocol/port-types.ts";
import { channelOf } from "../worker/channel.ts";
import { hostOnChannel } from "../worker/port-host.ts";
import { shareBackends } from "../worker/sharing.ts";
import { deleteCached, listCached } from "./cached-models.ts";
import { inspect } from "./inspect.ts";
import { loadOn } from "./load.ts";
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

const openShared = shareBackends(loadOn(node));

export async function hostEngine(port: EnginePort): Promise<void> {
  hostOnChannel(channelOf(port, { isNode: true }), openShared);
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
