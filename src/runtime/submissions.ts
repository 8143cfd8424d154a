/** Cuts the work on many tokens to the pace of this GPU: into steps, and each step into submissions. */
import { roundUp } from "../../kernels/arithmetic.ts";
import type { Step } from "../../kernels/launch.ts";
import { KEY_TILE } from "../../kernels/resources.ts";
import type { Device } from "../gpu/device.ts";
import { type Dispatch, recordPass } from "./executor.ts";
import type { Pacer } from "./pacer.ts";

/** Programs for up to `tokens` tokens, the smallest first. */
export type Prefill = readonly { readonly tokens: number; readonly dispatches: readonly Dispatch[] }[];

export function programFor(prefill: Prefill, step: Step): readonly Dispatch[] {
  return prefill.find(({ tokens }) => tokens >= step.tokens)?.dispatches ?? [];
}

/** As many of the step's tokens as leave no dispatch too long for this GPU. */
export function shortened(prefill: Prefill, { position, tokens: most }: Step, pacer: Pacer): Step {
  const limit = pacer.dispatchLimit();
  const isTooLong = (step: Step) =>
    programFor(prefill, step).some(({ cost }) => (cost?.(step).flops ?? 0) > limit);
  let tokens = most;
  while (tokens > KEY_TILE && isTooLong({ position, tokens })) tokens = roundUp(tokens / 2, KEY_TILE);
  return { position, tokens };
}

/** On a slow GPU one step is many submissions, between which an abort takes effect. Each is sized when asked for. */
export function* submissionsOf(
  program: readonly Dispatch[],
  step: Step,
  pacer: Pacer,
): Generator<{ batch: Dispatch[]; flops: number }> {
  let next = { batch: [] as Dispatch[], flops: 0 };
  for (const dispatch of program) {
    next.batch.push(dispatch);
    next.flops += dispatch.cost?.(step).flops ?? 0;
    if (next.flops < pacer.budget("prefill") && dispatch !== program.at(-1)) continue;
    yield next;
    next = { batch: [], flops: 0 };
  }
}

/** Settles once the GPU has run the batch. */
export function submit(device: Device, batch: readonly Dispatch[], step: Step): Promise<undefined> {
  return device.checked(() => {
    device.submit((encoder) => recordPass(encoder, batch, [step]));
    return device.handle.queue.onSubmittedWorkDone();
  });
}
