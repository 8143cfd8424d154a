/** Graphs at the shapes of published models, which need no checkpoint, and devices that need no GPU. */
import shapes from "../../../bench/shapes.json";
import { draftKernels } from "../../../kernels/draft/draft.ts";
import { samplerKernels } from "../../../kernels/sample/sample.ts";
import { FAMILIES } from "../../../models/index.ts";
import { openModelFiles } from "../../checkpoint/model-files.ts";
import { Fields } from "../../fields.ts";
import { generationStages } from "../../generation/stages.ts";
import type { Capabilities } from "../../gpu/capabilities.ts";
import { Graph, Scope } from "../../graph/index.ts";
import { readTask } from "../../tasks/choose.ts";
import { compileRows } from "../compile.ts";
import { compileToFit } from "../fit.ts";

export const MIB = 2 ** 20;

export const PUBLISHED = Object.keys(shapes).filter((name) => !name.startsWith("tiny"));

/** WebGPU's default limits. */
export const PORTABLE: Capabilities = {
  int8Dot: false,
  software: false,
  busyWorkgroups: 512,
  maxBindingBytes: 128 * MIB,
  maxWorkgroupBytes: 16_384,
};
export const INT8: Capabilities = {
  ...PORTABLE,
  subgroups: { minSize: 32, maxSize: 32 },
  int8Dot: true,
  f16: true,
  maxBindingBytes: 2047 * MIB,
  maxWorkgroupBytes: 49_152,
};
export const MATRIX: Capabilities = { ...INT8, matrix: { m: 16, n: 16, k: 16 } };

/** A checkpoint that holds whatever is asked of it, in BF16. */
export class ObligingScope extends Scope {
  at(name) {
    return new ObligingScope(new Map(), super.at(name).path);
  }

  reshaped(name, shapes, ...rest) {
    const catalog = new Map([[this.at(name).path, { dtype: "BF16", shape: shapes[0] }]]);
    return new Scope(catalog, this.path).reshaped(name, shapes, ...rest);
  }
}

const READERS = new Map(await Promise.all([...FAMILIES].map(async ([type, load]) => [type, await load()])));

export function graphOf(name: string, changes = {}) {
  const graph = new Graph();
  const config = { ...shapes[name], ...changes };
  const logits = READERS.get(config.model_type)(new Fields(config, "config.json")).build(
    graph,
    new ObligingScope(new Map()),
  );
  return { operations: graph.operations, logits };
}

export function compileGraph(graph, { contextLength = 4096, ...options } = {}) {
  const { graphs } = generationStages(graph, contextLength);
  return compileToFit(graphs, { capabilities: PORTABLE, quantization: "q4", ...options });
}

const [SLIDING, FULL] = ["sliding_attention", "full_attention"];
const FEW_LAYERS = {
  "gemma-3-1b": { sliding_window_pattern: 2 },
  "gemma-4-e2b": {
    num_hidden_layers: 4,
    num_kv_shared_layers: 2,
    layer_types: [SLIDING, FULL, SLIDING, FULL],
  },
  "qwen3.5-0.8b": { full_attention_interval: 2 },
  "lfm2-1.2b": { full_attn_idxs: [1] },
  "granite-4.0-h-350m": { layer_types: ["mamba", "attention"] },
  "granite-4.0-h-tiny": { layer_types: ["mamba", "attention"] },
};

/** Enough layers to show every pattern: one that feeds another, the last, and one of each kind. */
export const fewLayersOf = (name: string, changes = {}) =>
  graphOf(name, { num_hidden_layers: 2, ...FEW_LAYERS[name], ...changes });

/** The launches of decode, and then of each prefill program. */
export const programsOf = ({ stages }) =>
  Object.values(stages).flatMap((programs) => programs.map(({ launches }) => launches));

/** The launches of decode for each of these numbers of rows. */
export function rowProgramsOf(graph, { options }, rowCounts) {
  const { decode } = generationStages(graph, options.contextLength).graphs.stages;
  return compileRows(decode, options, rowCounts).map(({ launches }) => launches);
}

/** With those of speculation. */
export function samplerLaunchesOf({ resources, options }) {
  const logits = resources.find(({ name }) => name === "logits");
  const kernels = samplerKernels(logits.bytes / 4, options.contextLength);
  return Object.values({ ...kernels.stages, ...draftKernels(kernels) });
}

/** The graph of a language model's checkpoint. */
export async function readGraph(source) {
  const { graphs, weights } = await readTask(await openModelFiles(source));
  const { operations, outputs } = graphs.stages.decode;
  return { operations, logits: outputs[0], checkpoint: weights.checkpoint };
}
