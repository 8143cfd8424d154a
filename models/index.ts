/** The architectures, by config.json's `model_type`. Each is a config reader and a function that builds a graph. */
import { type Graph, type Scope, ShaderLMError, type Tensor } from "../src/graph/index.ts";
import { Config } from "./blocks/config.ts";
import { gemma, readGemma2 } from "./gemma2.ts";
import { readGemma3, readGemma3Text } from "./gemma3.ts";
import { gemma4 } from "./gemma4.ts";
import { readGemma4, readGemma4Text } from "./gemma4-config.ts";
import { gptOss, readGptOss } from "./gpt-oss.ts";
import { gpt2, readGpt2 } from "./gpt2.ts";
import { granite, readGranite } from "./granite.ts";
import { readGraniteMoe } from "./granitemoe.ts";
import { lfm, readLfm2 } from "./lfm2.ts";
import { readLfm2Moe } from "./lfm2-moe.ts";
import { readLfm3 } from "./lfm3.ts";
import { llama, readLlama } from "./llama.ts";
import { readMinistral3, readMistral3 } from "./ministral3.ts";
import { readMistral } from "./mistral.ts";
import { mixtral, readMixtral } from "./mixtral.ts";
import { olmoe, readOlmoe } from "./olmoe.ts";
import { phi3, readPhi3 } from "./phi3.ts";
import { readQwen2 } from "./qwen2.ts";
import { readQwen3 } from "./qwen3.ts";
import { qwen35, readQwen35, readQwen35Text } from "./qwen3-5.ts";
import { readQwen35Moe, readQwen35MoeText } from "./qwen3-5-moe.ts";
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
  ["gemma4", family(readGemma4, gemma4)],
  ["gemma4_text", family(readGemma4Text, gemma4)],
  ["gpt2", family(readGpt2, gpt2)],
  ["gpt_oss", family(readGptOss, gptOss)],
  ["granite", family(readGranite, granite)],
  ["granitemoe", family(readGraniteMoe, granite)],
  ["lfm2", family(readLfm2, lfm)],
  ["lfm2_moe", family(readLfm2Moe, lfm)],
  ["lfm3", family(readLfm3, lfm)],
  ["llama", family(readLlama, llama)],
  ["ministral3", family(readMinistral3, llama)],
  ["mistral", family(readMistral, llama)],
  ["mistral3", family(readMistral3, llama)],
  ["mixtral", family(readMixtral, mixtral)],
  ["olmoe", family(readOlmoe, olmoe)],
  ["phi3", family(readPhi3, phi3)],
  ["qwen2", family(readQwen2, llama)],
  ["qwen3", family(readQwen3, llama)],
  ["qwen3_5", family(readQwen35, qwen35)],
  ["qwen3_5_moe", family(readQwen35Moe, qwen35)],
  ["qwen3_5_moe_text", family(readQwen35MoeText, qwen35)],
  ["qwen3_5_text", family(readQwen35Text, qwen35)],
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
