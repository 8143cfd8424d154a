import type { Usage } from "../protocol/reply-types.ts";

/** The usage of several prompts that entered the queue together. */
export function sumUsage(usages: readonly Usage[]): Usage {
  const [first] = usages;
  if (first && usages.length === 1) return first;
  const sum = (count: (usage: Usage) => number | undefined) =>
    usages.reduce((total, usage) => total + (count(usage) ?? 0), 0);
  const promptTokens = sum((usage) => usage.prompt_tokens);
  const completionTokens = sum((usage) => usage.completion_tokens);
  const cachedTokens = sum((usage) => usage.prompt_tokens_details.cached_tokens);
  const predicted = (key: keyof NonNullable<Usage["completion_tokens_details"]>) =>
    sum((usage) => usage.completion_tokens_details?.[key]);

  const queuedMs = Math.min(...usages.map(({ timings }) => timings.queued_ms));
  const sinceStart = (key: "first_token_ms" | "total_ms") =>
    usages.map(({ timings }) => timings.queued_ms - queuedMs + timings[key]);
  const totalMs = Math.max(...sinceStart("total_ms"));
  // One prompt's prefill overlaps another's decoding, so neither has a time of its own.
  const perSecond = (tokens: number) => (totalMs > 0 ? (tokens * 1000) / totalMs : 0);
  return {
    prompt_tokens: promptTokens,
    completion_tokens: completionTokens,
    total_tokens: promptTokens + completionTokens,
    prompt_tokens_details: { cached_tokens: cachedTokens },
    ...(first?.completion_tokens_details && {
      completion_tokens_details: {
        accepted_prediction_tokens: predicted("accepted_prediction_tokens"),
        rejected_prediction_tokens: predicted("rejected_prediction_tokens"),
      },
    }),
    timings: {
      queued_ms: queuedMs,
      first_token_ms: Math.min(...sinceStart("first_token_ms")),
      total_ms: totalMs,
      prefill_tokens_per_second: perSecond(promptTokens - cachedTokens),
      decode_tokens_per_second: perSecond(completionTokens),
    },
  };
}
