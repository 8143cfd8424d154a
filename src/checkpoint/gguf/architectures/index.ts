/** llama.cpp's architectures, by `general.architecture`. Each says how its files map to a family in models/. */
import type { Translator } from "../translation.ts";
import { bert, modernBert } from "./bert.ts";
import { gemma2, gemma3, gemma4, gemmaEmbedding } from "./gemma.ts";
import { granite, graniteHybrid } from "./granite.ts";
import { lfm2, lfm2moe, lfm3 } from "./lfm.ts";
import { llama, mistral3, olmoe, phi3, smollm3 } from "./llama.ts";
import { gpt2, gptOss } from "./openai.ts";
import { qwen2, qwen3, qwen3moe, qwen35, qwen35moe } from "./qwen.ts";

export const ARCHITECTURES: ReadonlyMap<string, Translator> = new Map(
  Object.entries({
    bert,
    "gemma-embedding": gemmaEmbedding,
    gemma2,
    gemma3,
    gemma4,
    "gpt-oss": gptOss,
    gpt2,
    granite,
    granitehybrid: graniteHybrid,
    granitemoe: granite,
    lfm2,
    lfm2moe,
    lfm3,
    llama,
    mistral3,
    "modern-bert": modernBert,
    olmoe,
    phi3,
    qwen2,
    qwen3,
    qwen35,
    qwen35moe,
    qwen3moe,
    // Their `mmproj` is not read, and for text alone M-RoPE is plain RoPE.
    qwen3vl: qwen3,
    qwen3vlmoe: qwen3moe,
    smollm3,
  }),
);
