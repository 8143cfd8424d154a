/** Measures the loaded model on the visitor's GPU, with the engine's own timings. */

import type { Engine, EngineProfile, Usage } from "shaderlm";

export interface Measurement {
  promptTokens: number;
  replyTokens: number;
  /** The next three are medians over the runs. */
  prefillTokensPerSecond: number;
  decodeTokensPerSecond: number;
  firstTokenMs: number;
  profile: EngineProfile;
}

/** The first run only warms the GPU up, and is not counted. */
export const RUNS = 4;
const PROMPT_TOKENS = 512;
const REPLY_TOKENS = 128;

export async function measure(
  engine: Engine,
  { signal, onRun }: { signal: AbortSignal; onRun(finishedRuns: number): void },
): Promise<Measurement> {
  const { contextLength, vocabularySize } = engine.info;
  const promptTokens = Math.min(PROMPT_TOKENS, Math.floor(contextLength / 2));
  const replyTokens = Math.min(REPLY_TOKENS, contextLength - promptTokens);
  const runs: Usage["timings"][] = [];
  while (runs.length < RUNS) {
    onRun(runs.length);
    // Random ids, so that no run finds its prompt in the cache.
    const prompt = Array.from({ length: promptTokens }, () => Math.floor(Math.random() * vocabularySize));
    const body = { prompt, max_tokens: replyTokens, temperature: 0, ignore_eos: true };
    runs.push((await engine.completions.create(body, { signal })).usage.timings);
  }
  onRun(RUNS);
  function median(name: keyof Usage["timings"]): number {
    const values = runs.slice(1).map((run) => run[name]);
    return values.sort((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;
  }
  return {
    promptTokens,
    replyTokens,
    prefillTokensPerSecond: median("prefill_tokens_per_second"),
    decodeTokensPerSecond: median("decode_tokens_per_second"),
    firstTokenMs: median("first_token_ms"),
    profile: await engine.profile({ signal }),
  };
}
