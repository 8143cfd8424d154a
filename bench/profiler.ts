/** GPU time by kernel, from timestamps. It needs a device from `openTimedDevice`. */
import type { Row, Step } from "../kernels/launch.ts";
import { Usage } from "../src/gpu/device.ts";
import { Readback } from "../src/gpu/readback.ts";
import { type Dispatch, type Executor, recordPass } from "../src/runtime/executor.ts";
import type { KernelProfile } from "../src/runtime/info.ts";

const MAX_QUERIES = 4096;
const QUERY_RESOLVE_USAGE = 512;

export type ProfiledStep = Step & { readonly rows?: readonly Row[] };

export interface Profile {
  /** The program in one pass, as it really runs. */
  readonly ms: number;
  readonly dispatches: number;
  /** A timestamp needs a pass of its own, which costs a little, so these add up to more than `ms`. */
  readonly kernels: KernelProfile[];
}

/**
 * Runs the program `runs` times whole and as often with a pass for each dispatch, all in one submission
 * so that the GPU never waits, and gives the means. The dispatches keep their order, and with it their
 * real inputs and cold caches.
 */
export async function profile(
  executor: Executor,
  dispatches: readonly Dispatch[],
  step: ProfiledStep,
  runs: number,
): Promise<Profile> {
  const { device } = executor;
  const program = dispatches.filter(({ skips }) => !skips?.(step));
  const passes = [
    { dispatches: program, steps: Array<Step>(runs).fill(step) },
    ...Array.from({ length: runs }, () =>
      program.map((dispatch) => ({ dispatches: [dispatch], steps: [step] })),
    ).flat(),
  ];
  const times = device.createBuffer("timestamps", 16 * passes.length, QUERY_RESOLVE_USAGE | Usage.copySource);
  const readback = new Readback(device, times);
  const querySets: GPUQuerySet[] = [];
  executor.writeStep(step);
  if (step.rows) executor.writeRows(step.rows);
  const contents = await readback.read((encoder) => {
    for (let first = 0; first < passes.length; first += MAX_QUERIES / 2) {
      const batch = passes.slice(first, first + MAX_QUERIES / 2);
      const querySet = device.handle.createQuerySet({ type: "timestamp", count: 2 * batch.length });
      querySets.push(querySet);
      for (const [index, { dispatches, steps }] of batch.entries()) {
        const timestampWrites = {
          querySet,
          beginningOfPassWriteIndex: 2 * index,
          endOfPassWriteIndex: 2 * index + 1,
        };
        recordPass(encoder, dispatches, steps, { timestampWrites });
      }
      encoder.resolveQuerySet(querySet, 0, querySet.count, times, 16 * first);
    }
  });
  for (const querySet of querySets) querySet.destroy();
  readback.destroy();
  device.destroyBuffer(times);

  const nanoseconds = new DataView(contents);
  const passMs = (pass: number) =>
    Number(nanoseconds.getBigInt64(16 * pass + 8, true) - nanoseconds.getBigInt64(16 * pass, true)) / 1e6;
  const kernels = new Map<string, KernelProfile>();
  for (const [index, { name, cost }] of program.entries()) {
    const { dispatches = 0, ms = 0, bytes = 0, flops = 0 } = kernels.get(name) ?? {};
    let totalMs = 0;
    for (let run = 0; run < runs; run++) totalMs += passMs(1 + run * program.length + index);
    const added = cost?.(step) ?? { bytes: 0, flops: 0 };
    kernels.set(name, {
      name,
      dispatches: dispatches + 1,
      ms: ms + totalMs / runs,
      bytes: bytes + added.bytes,
      flops: flops + added.flops,
    });
  }
  return { ms: passMs(0) / runs, dispatches: program.length, kernels: [...kernels.values()] };
}
