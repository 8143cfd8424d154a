/** What the profiler and the kernel benchmark share: a device with timestamps, and the table of kernels. */
import { requestAdapter } from "../src/gpu/adapter.ts";
import { dawnGpu } from "../src/gpu/dawn.ts";
import { type Device, openDevice } from "../src/gpu/device.ts";
import type { Dispatch, Executor } from "../src/runtime/executor.ts";
import { WARM_UP_MS } from "./measures.ts";
import { type Profile, type ProfiledStep, profile } from "./profiler.ts";
import { kernelTable } from "./report.ts";

const TIMED_MS = 50;
const MAX_TIMED_DISPATCHES = 4000;

export async function openTimedDevice({
  unsafe,
  kernels,
}: {
  unsafe: boolean;
  kernels: "auto" | "portable";
}): Promise<Device> {
  process.env.SHADERLM_DAWN_FLAGS = [
    "disable-dawn-features=timestamp_quantization",
    ...(unsafe ? ["enable-dawn-features=allow_unsafe_apis,vulkan_enable_f16_on_nvidia"] : []),
  ].join(" ");
  const gpu = await dawnGpu();
  const adapter = await requestAdapter(gpu);
  // The engine never asks for timestamps: on some GPUs merely asking slows every pass.
  const requestDevice = adapter.requestDevice.bind(adapter);
  adapter.requestDevice = ({ requiredFeatures = [], ...rest } = {}) =>
    requestDevice({ ...rest, requiredFeatures: [...requiredFeatures, "timestamp-query"] });
  return openDevice(gpu, { adapter, kernels });
}

export async function warmProfile(
  executor: Executor,
  dispatches: readonly Dispatch[],
  step: ProfiledStep,
): Promise<Profile> {
  const startMs = performance.now();
  let result = await profile(executor, dispatches, step, 1);
  do {
    const runs = Math.ceil(Math.min(TIMED_MS / result.ms, MAX_TIMED_DISPATCHES / dispatches.length));
    result = await profile(executor, dispatches, step, runs);
  } while (performance.now() - startMs < WARM_UP_MS);
  return result;
}

export function formatProfile(title: string, { ms, dispatches, kernels }: Profile): string {
  const totalMs = kernels.reduce((sum, kernel) => sum + kernel.ms, 0);
  const overheadMicroseconds = (1000 * (totalMs - ms)) / dispatches;
  return [
    `${title}: ${dispatches} dispatches in ${ms.toFixed(3)} ms`,
    `Timing a dispatch by itself added ${overheadMicroseconds.toFixed(1)} µs on average, which the table includes.`,
    "",
    kernelTable(kernels),
    "",
  ].join("\n");
}
