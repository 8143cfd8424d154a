/**
 * The architectures, by config.json's `model_type`. Each is a config reader and a function that builds a graph.
 * Llama, which most build on, is always loaded. The rest are imported on demand.
 */

import { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type BuildOptions, type ClassifierInput, lastTokenClassifier } from "./blocks/classifier.ts";
import { llama, readLlama } from "./llama.ts";

export interface Architecture {
  /** The config's `model_type`. */
  name: string;
  /** The longest context that the model is meant for. */
  maxPositions: number;
  /** An encoder has no head: it gives hidden states in place of logits. */
  isEncoder: boolean;
  /** Whether the config ties the output head to the embedding. A head in the checkpoint is used all the same. */
  isTied?: boolean;
  /** Records the model in `graph` and returns its logits. `root` is the checkpoint's unprefixed scope. */
  build(graph: Graph, root: Scope, options?: BuildOptions): Tensor;
  /** Records the head of a `ForSequenceClassification` checkpoint, and returns a logit for each label. */
  classify(graph: Graph, root: Scope, head: ClassifierInput): Tensor;
}

const bert = () => import("./bert.ts");
const modernBert = () => import("./modernbert.ts");
const gemma = async () => (await import("./gemma2.ts")).gemma;
const gemma4 = async () => (await import("./gemma4.ts")).gemma4;
const gpt2 = async () => (await import("./gpt2.ts")).gpt2;
const gptOss = async () => (await import("./gpt-oss.ts")).gptOss;
const granite = async () => (await import("./granite.ts")).granite;
const idefics3 = async (): Promise<Reader> => family((await import("./idefics3.ts")).readIdefics3, llama);
const lfm = async () => (await import("./lfm2.ts")).lfm;
const mixtral = async () => (await import("./mixtral.ts")).mixtral;
const olmoe = async () => (await import("./olmoe.ts")).olmoe;
const phi3 = async () => (await import("./phi3.ts")).phi3;
const qwen35 = async () => (await import("./qwen3-5.ts")).qwen35;
const qwen3Moe = async () => (await import("./qwen3-moe.ts")).qwen3Moe;
const whisper = () => import("./whisper.ts");

export const FAMILIES = new Map([
  ["gemma2", async () => family((await import("./gemma2.ts")).readGemma2, await gemma())],
  ["gemma3", async () => family((await import("./gemma3.ts")).readGemma3, await gemma())],
  ["gemma3_text", async () => family((await import("./gemma3.ts")).readGemma3Text, await gemma())],
  ["gemma4", async () => family((await import("./gemma4-config.ts")).readGemma4, await gemma4())],
  ["gemma4_text", async () => family((await import("./gemma4-config.ts")).readGemma4Text, await gemma4())],
  ["gpt2", async () => family((await import("./gpt2.ts")).readGpt2, await gpt2())],
  ["gpt_oss", async () => family((await import("./gpt-oss.ts")).readGptOss, await gptOss())],
  ["granite", async () => family((await import("./granite.ts")).readGranite, await granite())],
  ["granitemoe", async () => family((await import("./granitemoe.ts")).readGraniteMoe, await granite())],
  [
    "granitemoehybrid",
    async () => family((await import("./granitemoehybrid.ts")).readGraniteHybrid, await granite()),
  ],
  ["idefics3", idefics3],
  ["lfm2", async () => family((await import("./lfm2.ts")).readLfm2, await lfm())],
  ["lfm2_moe", async () => family((await import("./lfm2-moe.ts")).readLfm2Moe, await lfm())],
  ["lfm3", async () => family((await import("./lfm3.ts")).readLfm3, await lfm())],
  ["llama", async () => family(readLlama, llama)],
  ["ministral3", async () => family((await import("./ministral3.ts")).readMinistral3, llama)],
  ["mistral", async () => family((await import("./mistral.ts")).readMistral, llama)],
  ["mistral3", async () => family((await import("./ministral3.ts")).readMistral3, llama)],
  ["mixtral", async () => family((await import("./mixtral.ts")).readMixtral, await mixtral())],
  ["olmoe", async () => family((await import("./olmoe.ts")).readOlmoe, await olmoe())],
  ["phi3", async () => family((await import("./phi3.ts")).readPhi3, await phi3())],
  ["qwen2", async () => family((await import("./qwen2.ts")).readQwen2, llama)],
  ["qwen3", async () => family((await import("./qwen3.ts")).readQwen3, llama)],
  ["qwen3_5", async () => family((await import("./qwen3-5.ts")).readQwen35, await qwen35())],
  ["qwen3_5_moe", async () => family((await import("./qwen3-5-moe.ts")).readQwen35Moe, await qwen35())],
  [
    "qwen3_5_moe_text",
    async () => family((await import("./qwen3-5-moe.ts")).readQwen35MoeText, await qwen35()),
  ],
  ["qwen3_5_text", async () => family((await import("./qwen3-5.ts")).readQwen35Text, await qwen35())],
  ["qwen3_moe", async () => family((await import("./qwen3-moe.ts")).readQwen3Moe, await qwen3Moe())],
  ["qwen3_vl", async () => family((await import("./qwen3-vl.ts")).readQwen3Vl, llama)],
  ["qwen3_vl_moe", async () => family((await import("./qwen3-vl.ts")).readQwen3VlMoe, await qwen3Moe())],
  ["smollm3", async () => family((await import("./smollm3.ts")).readSmolLM3, llama)],
  ["smolvlm", idefics3],
  ["whisper", async () => family((await whisper()).readWhisper, (await whisper()).whisper)],
  ["bert", async () => encoder((await bert()).readBert, await bert())],
  ["distilbert", async () => encoder((await bert()).readDistilBert, await bert())],
  ["modernbert", async () => encoder((await modernBert()).readModernBert, await modernBert())],
  ["mpnet", async () => encoder((await import("./mpnet.ts")).readMpnet, await bert())],
  ["roberta", async () => encoder((await bert()).readRoberta, await bert())],
  ["xlm-roberta", async () => encoder((await bert()).readRoberta, await bert())],
]);

/** Reads a parsed config.json, and refuses one that would not run as it does in transformers. */
export async function readArchitecture(values: Record<string, unknown>): Promise<Architecture> {
  const config = new Fields(values, "config.json");
  const name = config.text("model_type");
  const load = FAMILIES.get(name);
  if (!load) {
    const known = [...FAMILIES.keys()].join(", ");
    throw config.unsupported(
      "model_type",
      `the supported architectures are ${known}`,
      "unsupported-architecture",
    );
  }
  return { name, ...(await load())(config) };
}

type Reader = (config: Fields) => Omit<Architecture, "name">;

function family<Settings extends { maxPositions: number; bidirectional?: boolean; tied?: boolean }>(
  read: (config: Fields) => Settings,
  model: (graph: Graph, settings: Settings, root: Scope) => Tensor,
): Reader {
  return (config) => {
    const settings = read(config);
    return {
      maxPositions: settings.maxPositions,
      isEncoder: settings.bidirectional ?? false,
      isTied: settings.tied,
      build: (graph, root) => model(graph, settings, root),
      classify: lastTokenClassifier,
    };
  };
}

function encoder<Settings extends { maxPositions: number }>(
  read: (config: Fields) => Settings,
  {
    encode,
    classify,
  }: {
    encode(graph: Graph, settings: Settings, root: Scope, options?: BuildOptions): Tensor;
    classify(graph: Graph, settings: Settings, root: Scope, head: ClassifierInput): Tensor;
  },
): Reader {
  return (config) => {
    const settings = read(config);
    return {
      maxPositions: settings.maxPositions,
      isEncoder: true,
      build: (graph, root, options) => encode(graph, settings, root, options),
      classify: (graph, root, head) => classify(graph, settings, root, head),
    };
  };
}
