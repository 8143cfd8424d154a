/** What every endpoint needs of its engine. */
import type { LoadWarning } from "../error.ts";
import { aSignal, Fields } from "../fields.ts";
import type { Call } from "../protocol/backend.ts";

/** The most texts in one request to embed, rerank or classify. */
export const MAX_INPUTS = 16_384;

/** Keeps the caller's signal alive for as long as the signal that follows it. */
const SOURCES = new WeakMap<AbortSignal, AbortSignal[]>();

export interface EndpointHost {
  /** Rejects as soon as its signal aborts, or the engine is disposed of. */
  call: Call;
  /** From `keepOrder`. */
  inOrder<Result>(work: Promise<Result>): Promise<Result>;
  modelName: string;
  vocabularySize: number;
  /** Aborts when the engine is disposed of. */
  lifetime: AbortSignal;
  onWarning(warning: LoadWarning): void;
}

export const inputUsage = (tokens: number) => ({ prompt_tokens: tokens, total_tokens: tokens });

/**
 * Returns a function whose promises settle in the order of its calls. Requests then reach the queue in the order that
 * they were made, though a prompt with tools takes longer to encode than the plain one after it.
 */
export function keepOrder(): EndpointHost["inOrder"] {
  const ignore = () => {};
  let earlier = Promise.resolve();
  return (work) => {
    work.catch(ignore);
    const result = earlier.then(() => work);
    earlier = result.then(ignore, ignore);
    return result;
  };
}

/** Follows the caller's signal, which many requests may share: Node warns of a leak when many listeners wait on one. */
export function requestSignal(options?: unknown): AbortSignal {
  const fields = new Fields(options ?? {}, "the request's options", "invalid-request");
  const sources = [fields.optional("signal", aSignal)].filter((source) => source !== undefined);
  fields.refuseTheRest();
  const signal = AbortSignal.any(sources);
  // Node 20 holds a combined signal's sources weakly, and would collect an `AbortSignal.timeout`.
  SOURCES.set(signal, sources);
  return signal;
}
