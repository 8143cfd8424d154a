/** Presents a base and a PEFT LoRA adapter as one model. The updates are added on the GPU, as the weights load. */
import { ShaderLMError } from "../../error.ts";
import { anObject, type Json } from "../../fields.ts";
import type { Catalog } from "../../graph/scope.ts";
import { ADAPTER_CONFIG_FILE, type Source } from "../../sources/source.ts";
import { textFilesOf } from "../../sources/text-files.ts";
import { readTensors } from "../safetensors-header.ts";
import type { Checkpoint, ModelFiles, Tensors } from "../types.ts";
import { adaptCatalog, adaptEncoder, hasEncoder } from "./catalog.ts";
import {
  ADAPTER_PREFIX,
  countOf,
  noTextTensor,
  type PartChanges,
  readChanges,
  withStacksTransposed,
} from "./changes.ts";
import { type AdapterConfig, readAdapterConfig } from "./config.ts";
import { adaptFiles, HIDDEN_FILES, PROCESSOR_FILES, withOwnProcessor } from "./files.ts";
import { joinSources } from "./joined-source.ts";

export const WEIGHTS_FILE = "adapter_model.safetensors";
export const PICKLE_FILE = "adapter_model.bin";

export interface Adapter {
  readonly source: Source;
  readonly config: AdapterConfig;
  readonly tensors: Checkpoint;
  readonly changes: PartChanges;
}

/** Reads an adapter's config and header. It needs no base, so a faulty adapter is refused before one is fetched. */
export async function readAdapter(source: Source): Promise<Adapter> {
  const config = await readAdapterConfig(source);
  const tensors = await readTensors(source, WEIGHTS_FILE);
  if (tensors) return { source, config, tensors, changes: readChanges(source.name, tensors, config) };
  const problem =
    (await source.sizeOf(PICKLE_FILE)) === undefined
      ? `has an adapter_config.json, but no ${WEIGHTS_FILE}`
      : `holds a PyTorch pickle (${PICKLE_FILE}). Save the adapter again with PEFT, which writes ${WEIGHTS_FILE}`;
  throw new ShaderLMError("model-not-found", `${source.name} ${problem}.`);
}

export async function applyAdapter(base: ModelFiles, adapter: Adapter): Promise<ModelFiles> {
  const { source } = adapter;
  const changes = adapter.changes.text;
  const { isClassifier } = adapter.config;
  const isBeside = source === base.source;
  const files = isBeside ? base.files : textFilesOf(source);
  const own = [...adapter.tensors].map(([name, tensor]) => {
    return [
      ADAPTER_PREFIX + name,
      isBeside ? tensor : { ...tensor, file: ADAPTER_PREFIX + tensor.file },
    ] as const;
  });
  const hasModules = !isBeside && (await files.readText("modules.json")) !== undefined;
  // The base's cache entry must also load alone, offline. So it gets the files that this adapter hides, and those of
  // any adapter that lies beside the base.
  const openRest = async (part: "text" | "encoder") => {
    if (base.isGguf) return;
    const paths = part === "text" ? [...HIDDEN_FILES, ADAPTER_CONFIG_FILE] : PROCESSOR_FILES;
    await Promise.allSettled([
      ...paths.map((path) => base.source.readFile(path)),
      part === "text" && base.source.sizeOf(WEIGHTS_FILE),
    ]);
  };
  const joined = isBeside ? source : joinSources(base.source, source, { hasModules, openRest });
  const names = { adapter: source.name, base: base.files.name };

  const withOwn = (
    { checkpoint, catalogOf }: Tensors,
    adaptText = (catalog: Catalog) => catalog,
  ): Tensors => ({
    checkpoint: new Map([...checkpoint, ...own]),
    catalogOf(named) {
      const ofBase = new Map([...named].filter(([name]) => !name.includes(ADAPTER_PREFIX)));
      return adaptEncoder(adaptText(catalogOf(ofBase)), { ...names, changes: adapter.changes.encoder });
    },
  });

  const { projector } = base;
  return {
    source: joined,
    files: adaptFiles(base.files, { files, changes, isClassifier }),
    async readTensors(config) {
      const isMisread = adapter.config.takesStacksAsTransposed && config.model_type !== "gpt_oss";
      const adaptation = {
        ...names,
        changes: isMisread ? withStacksTransposed(changes) : changes,
        isClassifier,
        mayBeTied: mayBeTied(config),
      };
      return withOwn(await base.readTensors(config), (catalog) => {
        if (countOf(changes) === 0 && !projector?.isSupported && !hasEncoder(catalog))
          throw noTextTensor(source.name);
        return adaptCatalog(catalog, adaptation);
      });
    },
    projector: projector && {
      isSupported: projector.isSupported,
      async open() {
        const encoder = await projector.open();
        return {
          ...encoder,
          source: joined,
          files: withOwnProcessor(encoder.files, files),
          readTensors: async (config) => withOwn(await encoder.readTensors(config)),
        };
      },
    },
  };
}

/** A multimodal config has `tie_word_embeddings` at two levels, and either may be a wrong default. */
function mayBeTied(config: Json): boolean {
  const text = anObject.accepts(config.text_config) ? config.text_config : config;
  return config.tie_word_embeddings !== false || text.tie_word_embeddings !== false;
}
