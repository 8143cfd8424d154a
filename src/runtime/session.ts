/** A model on one GPU device. Where the first choice of kernels or of format fails, it tries the next. */
import { ShaderLMError } from "../error.ts";
import { NO_OPTIONAL_FEATURES } from "../gpu/capabilities.ts";
import { type Device, openDevice } from "../gpu/device.ts";
import type { Source } from "../loader/source.ts";
import type { Blueprint } from "./blueprint.ts";
import { Pacer } from "./pacer.ts";
import { buildPrograms, compileFor, type Programs, type Tuning } from "./programs.ts";
import { Runner } from "./runner.ts";
import { passesSelfTest } from "./self-test.ts";
import type { LoadOptions } from "./types.ts";

/** Most chats never outgrow this, and so never wait for the cache to grow. */
const FIRST_POSITIONS = 1024;

export interface SessionOptions extends LoadOptions, Tuning {
  /** The default is all but software GPUs: they compile slowly, and the project's tests run on those very drivers. */
  readonly selfTest?: boolean;
}

export interface Session {
  readonly programs: Programs;
  readonly runner: Runner;
  /** Those that worked, after any fallback. */
  readonly options: SessionOptions;
}

export async function openSession(
  source: Source,
  blueprint: Blueprint,
  options: SessionOptions,
): Promise<Session> {
  const { gpu, adapter, kernels, signal, quantization = "auto", firstPositions = FIRST_POSITIONS } = options;
  const device = await openDevice(gpu, { adapter, portable: kernels === "portable" });
  const abandon = () => device.destroy();
  const retry = (change: Partial<SessionOptions>) => {
    abandon();
    return openSession(source, blueprint, { ...options, adapter: undefined, ...change });
  };
  let hasFewerBits = false;
  signal?.addEventListener("abort", abandon);
  try {
    const compiled = compileFor(device, blueprint, options);
    hasFewerBits = quantization === "auto" && compiled.target.quantization !== "q4";
    // The load goes ahead beside the self-test, which nearly always passes.
    const { selfTest = !device.capabilities.software } = options;
    const testing = !selfTest || passesSelfTest(device, compiled.target);
    const building = buildPrograms(device, { source, blueprint, compiled }, { ...options, firstPositions });
    building.catch(() => {});
    if (!(await testing)) {
      const message = "This GPU miscomputed a self-test of its fastest kernels, so slower ones are used.";
      options.onWarning?.({ code: "kernel-fallback", message });
      return retry({ capabilities: { ...options.capabilities, ...NO_OPTIONAL_FEATURES } });
    }
    const programs = await building;
    const pacer = new Pacer(await measureRoundTripMs(device));
    return { programs, runner: await device.checked(() => new Runner(programs, pacer)), options };
  } catch (error) {
    abandon();
    signal?.throwIfAborted();
    const isOutOfMemory = error instanceof ShaderLMError && error.code === "out-of-memory";
    if (isOutOfMemory && hasFewerBits) return retry({ quantization: "q4" });
    throw error;
  } finally {
    signal?.removeEventListener("abort", abandon);
  }
}

/** How long the GPU takes to answer when it has nothing to do. Some browsers poll only every 100 ms. */
async function measureRoundTripMs(device: Device): Promise<number> {
  const times: number[] = [];
  while (times.length < 3) {
    const start = performance.now();
    await device.checked(() => {
      device.submit(() => {});
      return device.handle.queue.onSubmittedWorkDone();
    });
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[1] ?? 0;
}
