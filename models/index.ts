/** The architectures, by config.json's `model_type`. Each is a config reader and a function that builds a graph. */
import { type Graph, type Scope, ShaderLMError, type Tensor } from "../src/graph/index.ts";
import { Config } from "./blocks/config.ts";
import { gemma, readGemma2 } from "./gemma2.ts";
import { readGemma3, readGemma3Text } from "./gemma3.ts";
import { granite, readGranite } from "./granite.ts";
import { readGraniteMoe } from "./granitemoe.ts";
import { llama, readLlama } from "./llama.ts";
import { readMistral } from "./mistral.ts";
import { mixtral, readMixtral } from "./mixtral.ts";
import { readQwen2 } from "./qwen2.ts";
import { readQwen3 } from "./qwen3.ts";
import { qwen3Moe, readQwen3Moe } from "./qwen3-moe.ts";
import { readSmolLM3 } from "./smollm3.ts";

export interface Architecture {
  /** The config's `model_type`. */
  name: string;
  /** The longest context that the model is meant for. */
  maxPositions: number;
  /** Records the model in `graph` and returns its logits. `root` is the checkpoint's unprefixed scope. */
  build(graph: Graph, root: Scope): Tensor;
}

const FAMILIES = new Map([
  ["gemma2", family(readGemma2, gemma)],
  ["gemma3", family(readGemma3, gemma)],
  ["gemma3_text", family(readGemma3Text, gemma)],
  ["granite", family(readGranite, granite)],
  ["granitemoe", family(readGraniteMoe, granite)],
  ["llama", family(readLlama, llama)],
  ["mistral", family(readMistral, llama)],
  ["mixtral", family(readMixtral, mixtral)],
  ["qwen2", family(readQwen2, llama)],
  ["qwen3", family(readQwen3, llama)],
  ["qwen3_moe", family(readQwen3Moe, qwen3Moe)],
  ["smollm3", family(readSmolLM3, llama)],
]);

/** Reads a parsed config.json, and refuses one that would not run as it does in transformers. */
export function readArchitecture(values: Record<string, unknown>): Architecture {
  const config = new Config(values);
  const name = config.text("model_type");
  const read = FAMILIES.get(name);
  if (!read) {
    const known = [...FAMILIES.keys()].join(", ");
    const message = `${config.describe("model_type")}; the supported architectures are ${known}.`;
    throw new ShaderLMError("unsupported-architecture", message);
  }
  for (const holder of [config, config.section("text_config")]) {
    const key = ["quantization_config", "quantization"].find((key) => holder.has(key));
    if (key)
      throw holder.unsupported(key, "load the unquantised checkpoint, which is quantised as it arrives");
  }
  return { name, ...read(config) };
}

function family<Settings extends { maxPositions: number }>(
  read: (config: Config) => Settings,
  model: (graph: Graph, settings: Settings, root: Scope) => Tensor,
): (config: Config) => Omit<Architecture, "name"> {
  return (config) => {
    const settings = read(config);
    return { maxPositions: settings.maxPositions, build: (graph, root) => model(graph, settings, root) };
  };
}
