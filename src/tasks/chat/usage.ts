/** Counts and times the tokens of a request's choices, whose batches arrive in any order. */
import type { TokenBatch } from "../../generation/types.ts";
import type { EncodedPrompt } from "../../protocol/backend.ts";
import type { Usage } from "../../protocol/reply-types.ts";

export interface UsageMeter {
  /** `tokenCount` leaves out the tokens of the batch that came after a stop. */
  count(choice: number, batch: TokenBatch, tokenCount: number): void;
  usage(): Usage;
}

/** The time in the queue counts from this call. */
export function meterUsage(
  { ids, droppedMessages }: EncodedPrompt,
  { hasPrediction = false } = {},
): UsageMeter {
  const calledAtMs = performance.now();
  /** The choice that started first. Only its cached tokens count, since later choices reuse its prefill. */
  let start: { choice: number; admittedAtMs: number; cachedTokens: number } | undefined;
  let last = { atMs: calledAtMs, tokenCount: 0 };
  let first: typeof last | undefined;
  const details = { accepted_prediction_tokens: 0, rejected_prediction_tokens: 0 };
  return {
    count(choice, { admittedAtMs, cachedTokens, predicted = [] }, tokenCount) {
      for (const { accepted, rejected } of predicted.slice(0, tokenCount)) {
        details.accepted_prediction_tokens += accepted;
        details.rejected_prediction_tokens += rejected;
      }
      // A browser's clock is coarse, so choices may tie.
      if (!start || (admittedAtMs - start.admittedAtMs || choice - start.choice) < 0)
        start = { choice, admittedAtMs, cachedTokens };
      last = { atMs: performance.now(), tokenCount: last.tokenCount + tokenCount };
      first ??= last;
    },
    usage() {
      const { admittedAtMs = calledAtMs, cachedTokens = 0 } = start ?? {};
      first ??= last;
      const [firstTokenMs, totalMs] = [first.atMs - admittedAtMs, last.atMs - admittedAtMs];
      return {
        prompt_tokens: ids.length,
        completion_tokens: last.tokenCount,
        total_tokens: ids.length + last.tokenCount,
        prompt_tokens_details: { cached_tokens: cachedTokens },
        ...(hasPrediction && { completion_tokens_details: details }),
        ...(droppedMessages !== undefined && { dropped_messages: droppedMessages }),
        timings: {
          queued_ms: admittedAtMs - calledAtMs,
          first_token_ms: firstTokenMs,
          total_ms: totalMs,
          prefill_tokens_per_second: perSecond(ids.length - cachedTokens, firstTokenMs),
          // A reply that arrives in one batch has no time of its own for decoding, so its prefill counts too.
          decode_tokens_per_second:
            perSecond(last.tokenCount - first.tokenCount, totalMs - firstTokenMs) ||
            perSecond(last.tokenCount, totalMs),
        },
      };
    },
  };
}

function perSecond(count: number, ms: number): number {
  return ms > 0 ? (count * 1000) / ms : 0;
}
