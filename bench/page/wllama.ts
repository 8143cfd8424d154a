/** wllama: llama.cpp in WebAssembly, with its WebGPU backend. */
import { tokenText } from "../vocabulary.ts";
import { type Contender, importEngine, type ModelSettings } from "./contender.ts";

interface Chunk {
  choices: { text: string }[];
  timings?: { prompt_n: number; cache_n: number; predicted_n: number };
}

interface Wllama {
  loadModel(files: Blob[], options: object): Promise<void>;
  createCompletion(request: { onData(chunk: Chunk): void; [option: string]: unknown }): Promise<void>;
  exit(): Promise<void>;
}

const PACKAGE = "/peers/@wllama/wllama";
/** Concurrent requests share one KV cache, and each needs this much of it. */
const TOKENS_PER_REQUEST = 512;

export async function loadWllama({
  source,
  contextLength,
  concurrency,
  engineOptions,
}: ModelSettings): Promise<Contender> {
  const { Wllama } = await importEngine<{ Wllama: new (paths: object, config: object) => Wllama }>(
    `${PACKAGE}/esm/index.js`,
  );
  const lines: string[] = [];
  const log = (...parts: unknown[]) => lines.push(parts.join(" "));
  const logger = { debug: log, log, warn: log, error: console.error };
  const wllama = new Wllama({ default: `${PACKAGE}/esm/wasm/wllama.wasm` }, { logger });
  const file = await (await fetch(`${source}model.gguf`)).blob();
  await wllama.loadModel([file], {
    n_ctx: Math.max(contextLength, concurrency * TOKENS_PER_REQUEST),
    n_parallel: concurrency,
    log_level: 1,
    ...engineOptions,
  });

  // Without `shader-f16`, wllama silently runs on the CPU.
  const placement = lines.filter((line) =>
    /offloaded|buffer size|splits =|flash.att.*abled|adapter_info/i.test(line),
  );
  const proofs = [/offloaded (\d+)\/\1 layers/, /WebGPU\d* model buffer/];
  if (!proofs.every((proof) => placement.some((line) => proof.test(line)))) {
    throw new Error(`wllama did not put every layer on the GPU:\n${placement.join("\n")}`);
  }

  return {
    info: { placement },
    unload: () => wllama.exit(),
    async generate({ prompt, newTokens }, { onChunk, signal } = {}) {
      const chunks: Chunk[] = [];
      await wllama.createCompletion({
        prompt: prompt.map(tokenText).join(""),
        max_tokens: newTokens,
        temperature: 0,
        ignore_eos: true,
        cache_prompt: false,
        stream: true,
        abortSignal: signal,
        onData(chunk) {
          chunks.push(chunk);
          onChunk?.();
        },
      });
      const timings = chunks.at(-1)?.timings;
      if (!timings) throw new Error("wllama gave no token counts.");
      return {
        promptTokens: timings.prompt_n,
        cachedTokens: timings.cache_n,
        newTokens: timings.predicted_n,
        text: chunks.map((chunk) => chunk.choices[0]?.text).join(""),
      };
    },
  };
}
