/** A request as the generation loop holds it, and what the loop's parts share. */
import type { Picker } from "./sampler.ts";
import type { Job, Run, Scheduler, Sequence } from "./scheduler.ts";
import type { GenerationRequest, TokenBatch } from "./types.ts";

export interface RequestJob extends Job {
  /** Undefined in a request for logits. */
  readonly generation: GenerationRequest | undefined;
  /** These two are set from its first admission on. */
  admission?: Pick<TokenBatch, "admittedAtMs" | "cachedTokens">;
  picker?: Picker;
  resolve(logits?: Float32Array<ArrayBuffer>): void;
  reject(error: unknown): void;
}

/** Hands out what a submission read back. It is called only once all earlier submissions have succeeded. */
export type Delivery = () => void;

/** Adds a submission to the queue. If it fails, these runs fail with it. */
export type Track = (runs: readonly Run<RequestJob>[], submission: Promise<Delivery | undefined>) => void;

export function fail(scheduler: Scheduler<RequestJob>, sequence: Sequence<RequestJob>, error: unknown): void {
  scheduler.remove(sequence);
  sequence.job.reject(error);
}
