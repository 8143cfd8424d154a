/** What a model's config and headers say: its graph, and where the weights are. No weight is read. */
import { readArchitecture } from "../../models/index.ts";
import { catalogReader, findPacking } from "../checkpoint/quantized/index.ts";
import { readCheckpoint } from "../checkpoint/safetensors.ts";
import type { Checkpoint } from "../checkpoint/types.ts";
import { guideRounding } from "../compiler/rounding.ts";
import { ShaderLMError } from "../error.ts";
import { Graph, type Operation, Scope, type Tensor } from "../graph/index.ts";
import type { Rounding } from "../graph/weight.ts";
import type { Trace } from "../protocol/trace.ts";
import type { Source } from "../sources/source.ts";
import { readJson, readText } from "../sources/text-files.ts";
import type { EmbedderBlueprint } from "./embed/task.ts";

const DEFAULT_CONTEXT_LENGTH = 4096;

export interface Blueprint {
  readonly architecture: string;
  readonly contextLength: number;
  readonly checkpoint: Checkpoint;
  readonly operations: readonly Operation[];
  readonly logits: Tensor;
}

export interface BlueprintOptions {
  readonly contextLength?: number;
  /** A user's architecture, in place of the one that the config names. */
  readonly trace?: Trace;
  /** For every matrix, over what the graph says of it. */
  readonly rounding?: Rounding;
}

export async function readBlueprint(
  source: Source,
  options: BlueprintOptions,
): Promise<Blueprint | EmbedderBlueprint> {
  const config = await readJson(source, "config.json");
  if (!config) throw new ShaderLMError("model-not-found", `${source.name} has no config.json.`);
  const trace = options.trace ?? (await builtIn(config));
  let checkpoint = await readCheckpoint(source);
  const readModules = () => readText(source, "modules.json");
  // A quantiser may put the prefix back, so its names tell nothing.
  const mayEmbed = !options.trace && (!isSavedWithHead(checkpoint) || findPacking(config));
  let modules = mayEmbed ? await readModules() : undefined;
  const embedding = () => import("./embed/task.ts");
  if (modules !== undefined) checkpoint = (await embedding()).withDecoderNames(checkpoint);

  const traced = await trace({ config, checkpoint });
  const { architecture, maxPositions, output, isEncoder } = traced;
  if (isEncoder && !mayEmbed) modules = await readModules();
  const { contextLength = Math.min(maxPositions, DEFAULT_CONTEXT_LENGTH) } = options;
  if (contextLength > maxPositions) {
    throw new ShaderLMError(
      "invalid-option",
      `contextLength is ${contextLength}, but the model's limit is ${maxPositions}.`,
    );
  }
  const operations = guideRounding(traced.operations, options.rounding);
  if (modules === undefined && !isEncoder)
    return { architecture, contextLength, checkpoint, operations, logits: output };
  const given = { checkpoint, modules, contextLength: options.contextLength };
  return (await embedding()).embedderBlueprint(source, { ...traced, operations }, given);
}

/** A language model has its layers under a prefix. sentence-transformers saves the layers alone, with none. */
function isSavedWithHead(checkpoint: Checkpoint): boolean {
  return [...checkpoint.keys()].some((name) => /^(model|language_model\.model|transformer)\./.test(name));
}

/** Refuses a config that cannot run, before any header is fetched. */
async function builtIn(config: Record<string, unknown>): Promise<Trace> {
  const { name, maxPositions, isEncoder, build } = await readArchitecture(config);
  const catalogOf = await catalogReader(config);
  return async ({ checkpoint }) => {
    const graph = new Graph();
    const output = build(graph, new Scope(catalogOf(checkpoint)));
    return { architecture: name, maxPositions, operations: graph.operations, output, isEncoder };
  };
}
