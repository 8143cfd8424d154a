/** What every endpoint needs of its engine. */
import type { LoadWarning } from "../error.ts";
import { aSignal, Fields } from "../fields.ts";
import type { Call } from "../protocol/backend.ts";

/** The most texts in one request to embed, rerank or classify. */
export const MAX_INPUTS = 16_384;

const SOURCES = new WeakMap<AbortSignal, AbortSignal[]>();

export interface EndpointHost {
  /** Rejects as soon as its signal aborts. */
  call: Call;
  modelName: string;
  vocabularySize: number;
  /** Aborts when the engine is disposed of. */
  lifetime: AbortSignal;
  onWarning(warning: LoadWarning): void;
}

export const inputUsage = (tokens: number) => ({ prompt_tokens: tokens, total_tokens: tokens });

/** Aborts with the caller's signal, or at the end of the engine's life. */
export function requestSignal(options: unknown, lifetime: AbortSignal): AbortSignal {
  const fields = new Fields(options ?? {}, "the request's options", "invalid-request");
  const sources = [fields.optional("signal", aSignal), lifetime].filter((source) => source !== undefined);
  fields.refuseTheRest();
  const signal = AbortSignal.any(sources);
  // Node 20 holds a combined signal's sources weakly, and would collect an `AbortSignal.timeout`.
  SOURCES.set(signal, sources);
  return signal;
}
