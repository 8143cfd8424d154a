/** Runs a load, and retries it once for each remedy that the cache offers for its failure. See cache/recovery.ts. */
import { CachedSource } from "./cache/cached-source.ts";
import type { Recovery, Remedy } from "./cache/recovery.ts";
import type { Source } from "./source.ts";

export interface Try {
  /** Ends this try's downloads. It aborts with the caller's signal, and when the try fails. */
  readonly signal: AbortSignal;
  abort(reason: unknown): void;
}

export async function withRecovery<Result>(
  open: (signal: AbortSignal, recovery: Recovery | undefined) => Promise<Source>,
  use: (source: Source, context: Try) => Promise<Result>,
  callerSignal: AbortSignal,
): Promise<Result> {
  const tried = new Set<Remedy>();
  for (let recovery: Recovery | undefined; ; ) {
    const failure = new AbortController();
    const signal = AbortSignal.any([callerSignal, failure.signal]);
    const source: Source = await open(signal, recovery);
    try {
      return await use(source, { signal, abort: (reason) => failure.abort(reason) });
    } catch (error) {
      failure.abort(error);
      recovery =
        source instanceof CachedSource && !callerSignal.aborted ? source.recoveryFrom(error) : undefined;
      if (!recovery || tried.has(recovery.remedy)) throw error;
      tried.add(recovery.remedy);
    } finally {
      source.close?.();
    }
  }
}
