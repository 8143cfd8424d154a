/** Opens what `shaderlm quantize` reads: a checkpoint, with the adapter that is named or that it holds. Nothing is cached. */
import { explainBaseFailure, findBase, passOverAdapter } from "../checkpoint/adapter/base.ts";
import { holdsAdapter } from "../checkpoint/adapter/detect.ts";
import { applyAdapter, readAdapter } from "../checkpoint/adapter/index.ts";
import { openModelFiles } from "../checkpoint/model-files.ts";
import type { ModelFiles, Tensors } from "../checkpoint/types.ts";
import { node } from "../engine/node-platform.ts";
import { ShaderLMError } from "../error.ts";
import type { Source } from "../sources/source.ts";
import { openUrlSource, type UrlSourceOptions } from "../sources/url-source.ts";

export interface Input {
  readonly model: ModelFiles;
  /** Where the files come from. The adapter is first, since its files win. */
  readonly sources: readonly Source[];
}

export async function openInput(
  location: string,
  { adapter: adapterLocation, ...hub }: UrlSourceOptions & { adapter?: string },
): Promise<Input> {
  async function open(
    text: string,
    { revision, mayBePath = true }: { revision?: string; mayBePath?: boolean },
  ) {
    return (mayBePath && (await node.openPath?.(text))) || openUrlSource(text, { ...hub, revision });
  }

  const source = await open(location, hub);
  const isAdapted = adapterLocation || (await holdsAdapter(source));
  if (!isAdapted) return inputOf(source);

  async function adapted(): Promise<Input> {
    const adapter = await readAdapter(adapterLocation ? await open(adapterLocation, {}) : source);
    const named = adapterLocation ? undefined : await findBase(adapter, { location, ...hub });
    const opening = named ? open(named.location, named).then(inputOf) : inputOf(source);
    const base = await opening.catch((error) => {
      throw named ? explainBaseFailure(error, adapter) : error;
    });
    // A base in a format that cannot be read, such as bitsandbytes, is refused here.
    await base.model.readTensors((await base.model.files.readJson("config.json")) ?? {});
    return { model: await applyAdapter(base.model, adapter), sources: [adapter.source, ...base.sources] };
  }
  return adapted().catch(async (error) => {
    if (adapterLocation) throw error;
    await passOverAdapter(source, error, { location, ...hub });
    return inputOf(source);
  });
}

export async function inputOf(source: Source): Promise<Input> {
  if (await source.ggufPaths?.()) {
    const message = `${source.name} is in GGUF, which shaderlm loads as it is. To quantise, name the safetensors that it was converted from.`;
    throw new ShaderLMError("unsupported-config", message);
  }
  const model = await openModelFiles(source);
  // An adapter, the text model and the image encoder each ask for the headers, which no cache holds here.
  let tensors: Promise<Tensors> | undefined;
  return {
    model: { ...model, readTensors: (config) => (tensors ??= model.readTensors(config)) },
    sources: [source],
  };
}
