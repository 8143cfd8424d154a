/**
 * Profiles kernels with the CPU's clock, not timestamp queries: browsers round timestamps to more than most
 * kernels take, and on some GPUs merely enabling them slows the whole device.
 *
 * The program runs in order, and pauses at each new kernel. There, all dispatches of that kernel run
 * repeatedly on the current activations. Their inputs are thus real, and each dispatch has its own weights,
 * which keeps them as cold in the GPU's caches as they can be.
 */
import { ceilDivide, clamp } from "../../kernels/arithmetic.ts";
import type { Launch, Step } from "../../kernels/launch.ts";
import { type Dispatch, type Executor, recordPass } from "./executor.ts";
import type { KernelProfile, ProgramProfile } from "./info.ts";

const MIN_TIMED_MS = 25;
const MIN_TIMED_ROUND_TRIPS = 3;
/** The GPU runs one submission while the browser translates the next. */
const SUBMISSIONS = 8;

interface Timing {
  readonly step: Step;
  readonly roundTripMs: number;
  readonly signal?: AbortSignal;
}

/** The program's input must be in place. Timing leaves garbage in the KV cache and the recurrent state. */
export async function timeKernels(
  executor: Executor,
  dispatches: readonly Dispatch[],
  timing: Timing,
): Promise<ProgramProfile> {
  const { step } = timing;
  const program = dispatches.filter(({ skips }) => !skips?.(step));
  const { device } = executor;
  const kernels: KernelProfile[] = [];
  let done = 0;
  for (const [index, first] of program.entries()) {
    const { name } = first;
    if (kernels.some((kernel) => kernel.name === name)) continue;
    await device.checked(() => {
      for (; done < index; done++)
        device.submit((encoder) => recordPass(encoder, program.slice(done, done + 1), [step]));
      return device.handle.queue.onSubmittedWorkDone();
    });
    const all = program.filter((dispatch) => dispatch.name === name);
    const alike = all.filter(({ bindings }) => signature(bindings) === signature(first.bindings));
    const timed = await executor.bind(alike.map((launch) => onActivationsOf(first, launch)));
    const ms = await meanMs(executor, timed, timing).finally(() => executor.unbind(timed));
    const costs = all.flatMap(({ cost }) => cost?.(step) ?? []);
    kernels.push({
      name,
      dispatches: all.length,
      ms: all.length * ms,
      bytes: sum(costs.map(({ bytes }) => bytes)),
      flops: sum(costs.map(({ flops }) => flops)),
    });
  }
  return { tokens: step.tokens, ms: sum(kernels.map(({ ms }) => ms)), dispatches: program.length, kernels };
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

const signature = (bindings: Launch["bindings"]) =>
  Object.entries(bindings)
    .map(([name, resource]) => `${name} ${resource?.kind}`)
    .join();

function onActivationsOf(first: Launch, launch: Launch): Launch {
  const activations = Object.entries(first.bindings).filter(
    ([, resource]) => resource?.kind === "activation",
  );
  return { ...launch, bindings: { ...launch.bindings, ...Object.fromEntries(activations) } };
}

/** Runs ever more of the dispatches, until they take long enough to time. */
async function meanMs(
  { device }: Executor,
  dispatches: readonly Dispatch[],
  { step, roundTripMs, signal }: Timing,
): Promise<number> {
  const wantedMs = Math.max(MIN_TIMED_MS, MIN_TIMED_ROUND_TRIPS * roundTripMs);
  for (let count = 1; ; ) {
    signal?.throwIfAborted();
    const runs = Array.from({ length: count }, (_, run) => dispatches[run % dispatches.length] as Dispatch);
    const share = ceilDivide(count, SUBMISSIONS);
    const ms = await device.checked(async () => {
      const submissions = Array.from({ length: ceilDivide(count, share) }, (_, index) => {
        const encoder = device.handle.createCommandEncoder();
        recordPass(encoder, runs.slice(index * share, (index + 1) * share), [step]);
        return encoder.finish();
      });
      const startMs = performance.now();
      for (const commands of submissions) device.handle.queue.submit([commands]);
      await device.handle.queue.onSubmittedWorkDone();
      return performance.now() - startMs - roundTripMs;
    });
    if (ms >= wantedMs) return ms / count;
    count = Math.ceil(count * clamp((1.3 * wantedMs) / Math.max(ms, Number.EPSILON), 1.5, 16));
  }
}
