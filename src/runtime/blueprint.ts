/** What a model's config and headers say: its graph, and where the weights are. No weight is read. */
import { readArchitecture } from "../../models/index.ts";
import { guideRounding } from "../compiler/rounding.ts";
import { ShaderLMError } from "../error.ts";
import { Graph, type Operation, Scope, type Tensor } from "../graph/index.ts";
import type { Rounding } from "../graph/weight.ts";
import { catalogReader } from "../loader/packed/index.ts";
import { readCheckpoint } from "../loader/safetensors.ts";
import type { Checkpoint, Source } from "../loader/source.ts";
import { readJson } from "../loader/text-files.ts";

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
  /** For every matrix, over what the graph says of it. */
  readonly rounding?: Rounding;
}

export async function readBlueprint(source: Source, options: BlueprintOptions): Promise<Blueprint> {
  const config = await readJson(source, "config.json");
  if (!config) throw new ShaderLMError("model-not-found", `${source.name} has no config.json.`);
  const { name, maxPositions, build } = await readArchitecture(config);
  const { contextLength = Math.min(maxPositions, DEFAULT_CONTEXT_LENGTH) } = options;
  if (contextLength > maxPositions) {
    throw new ShaderLMError(
      "invalid-option",
      `contextLength is ${contextLength}, but the model's limit is ${maxPositions}.`,
    );
  }

  const catalogOf = await catalogReader(config);
  const checkpoint = await readCheckpoint(source);
  const graph = new Graph();
  const logits = build(graph, new Scope(catalogOf(checkpoint)));
  const operations = guideRounding(graph.operations, options.rounding);
  return { architecture: name, contextLength, checkpoint, operations, logits };
}
