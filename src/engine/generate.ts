/** One reply: the model's batches of tokens become text, until an end token, a stop string or the limit. */
import type { Model } from "../runtime/types.ts";
import type { ModelText } from "../text/load.ts";
import { StopStrings } from "../text/stop-strings.ts";
import { StreamDecoder } from "../text/stream-decoder.ts";
import type { CallContext, Generation, Outcome } from "./backend.ts";
import { chooseSampling, type GenerationConfig } from "./generation-config.ts";

export interface LoadedModel extends ModelText {
  model: Model;
  generationConfig: GenerationConfig;
}

export async function generate(
  loaded: LoadedModel,
  request: Generation,
  { signal, onEvent }: CallContext<string>,
): Promise<Outcome> {
  const { model, tokenizer, generationConfig } = loaded;
  const { promptIds, continuesText } = request;
  const endTokens = chooseEndTokens(loaded, request);
  const decoder = new StreamDecoder(tokenizer, { skipSpecialTokens: true, continuesText });
  const stops = new StopStrings(request.stop);
  const room = model.info.contextLength - promptIds.length;

  const startMs = performance.now();
  const batches = model.generate({
    prompt: promptIds,
    maxTokens: Math.min(request.maxTokens ?? room, room),
    endTokens,
    sampling: chooseSampling(request.sampling, generationConfig),
    signal,
  });
  let first: { ms: number; tokenCount: number; cachedTokens: number } | undefined;
  let lastMs = 0;
  let tokenCount = 0;
  let stopped = false;
  for await (const { tokens, cachedTokens } of batches) {
    signal.throwIfAborted();
    lastMs = performance.now() - startMs;
    let text = "";
    for (const token of tokens) {
      tokenCount++;
      const isEnd = endTokens.has(token);
      if (!isEnd) text += stops.push(decoder.push(token));
      stopped = isEnd || stops.found;
      if (stopped) break;
    }
    if (text || !first) onEvent?.(text);
    first ??= { ms: lastMs, tokenCount, cachedTokens };
    if (stopped) break;
  }
  const rest = stops.push(decoder.end()) + stops.end();
  if (rest) onEvent?.(rest);

  first ??= { ms: 0, tokenCount: 0, cachedTokens: 0 };
  return {
    finishReason: stopped || stops.found ? "stop" : "length",
    usage: {
      prompt_tokens: promptIds.length,
      completion_tokens: tokenCount,
      total_tokens: promptIds.length + tokenCount,
      prompt_tokens_details: { cached_tokens: first.cachedTokens },
      timings: {
        first_token_ms: first.ms,
        total_ms: lastMs,
        prefill_tokens_per_second: perSecond(promptIds.length - first.cachedTokens, first.ms),
        decode_tokens_per_second: perSecond(tokenCount - first.tokenCount, lastMs - first.ms),
      },
    },
  };
}

function chooseEndTokens(
  { tokenizer, eosId, generationConfig }: LoadedModel,
  request: Generation,
): Set<number> {
  const modelEnds = request.ignoreEos ? [] : [...generationConfig.endTokens, eosId];
  // Special tokens never reach the text, so a stop string that spells one is matched by its id.
  const stopIds = request.stop.map((stop) => tokenizer.idOf(stop));
  const specialStops = stopIds.filter((id) => id !== undefined && tokenizer.isSpecial(id));
  return new Set([...modelEnds, ...specialStops].filter((id) => id !== undefined));
}

function perSecond(count: number, ms: number): number {
  return ms > 0 ? (count * 1000) / ms : 0;
}
