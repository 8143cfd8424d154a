/**
 * A graph on one GPU device. Where the first choice of kernels or of format fails, it tries the next, and
 * after the device is lost, the next request loads it again.
 */
import type { CompiledBase } from "../compiler/compile.ts";
import { ShaderLMError } from "../error.ts";
import type { LoadOptions } from "../generation/types.ts";
import { NO_OPTIONAL_FEATURES } from "../gpu/capabilities.ts";
import { type Device, openDevice } from "../gpu/device.ts";
import type { Role } from "../tasks/roles.ts";
import { Executor } from "./executor.ts";
import { Pacer } from "./pacer.ts";
import { choicesFor, loadOnto, type Tuning, type WeightFiles } from "./programs.ts";
import { passesSelfTest, targetToTest } from "./self-test.ts";

/** Most chats never outgrow this, and so never wait for the cache to grow. */
const FIRST_POSITIONS = 1024;

export interface SessionOptions extends LoadOptions, Tuning {
  /** The default is all but software GPUs: they compile slowly, and the project's tests run on those very drivers. */
  readonly selfTest?: boolean;
}

export interface Session<Code, Work> {
  readonly compiled: Code;
  readonly executor: Executor;
  readonly work: Work;
  /** Those that worked, after any fallback. */
  readonly options: SessionOptions;
}

export interface KeptSession<Code, Work> {
  /** Its device may be lost. */
  latest(): Session<Code, Work>;
  /** An aborted request still waits for a reload, which the next one would need anyway. */
  work(): Promise<Work>;
  dispose(): void;
}

/** The files must stay readable until the session is disposed of. */
export async function keepSession<Code extends CompiledBase, Work>(
  files: WeightFiles,
  role: Role<Code, Work>,
  options: SessionOptions,
): Promise<KeptSession<Code, Work>> {
  let session = await openSession(files, role, options);
  const device = () => session.executor.device;
  const disposal = new AbortController();
  return {
    latest: () => session,
    async work() {
      disposal.signal.throwIfAborted();
      if (!device().isLost) return session.work;
      device().destroy();
      const fresh = { adapter: undefined, onProgress: undefined, signal: disposal.signal };
      session = await openSession(files, role, { ...session.options, ...fresh });
      if (disposal.signal.aborted) device().destroy();
      return session.work;
    },
    dispose() {
      disposal.abort(new ShaderLMError("disposed", "The engine was disposed."));
      device().destroy();
    },
  };
}

async function openSession<Code extends CompiledBase, Work>(
  files: WeightFiles,
  role: Role<Code, Work>,
  options: SessionOptions,
): Promise<Session<Code, Work>> {
  const { gpu, adapter, kernels, signal, quantization = "auto", firstPositions = FIRST_POSITIONS } = options;
  const device = await openDevice(gpu, { adapter, portable: kernels === "portable" });
  const abandon = () => device.destroy();
  const retry = (change: Partial<SessionOptions>) => {
    abandon();
    return openSession(files, role, { ...options, adapter: undefined, ...change });
  };
  let hasFewerBits = false;
  signal?.addEventListener("abort", abandon);
  try {
    const compiled = role.compile(choicesFor(device, options));
    hasFewerBits = quantization === "auto" && compiled.target.quantization !== "q4";
    // The load goes ahead beside the self-test, which nearly always passes.
    const { selfTest = !device.capabilities.software } = options;
    const testing = !selfTest || passesSelfTest(device, targetToTest(compiled));
    const executor = new Executor(device, compiled.target.packed ? Infinity : firstPositions);
    const building = loadOnto(executor, { ...files, compiled, bind: role.bind }, options);
    building.catch(() => {});
    if (!(await testing)) {
      const message = "This GPU miscomputed a self-test of its fastest kernels, so slower ones are used.";
      options.onWarning?.({ code: "kernel-fallback", message });
      return retry({ capabilities: { ...options.capabilities, ...NO_OPTIONAL_FEATURES } });
    }
    const start = await building;
    const pacer = new Pacer(await measureRoundTripMs(device));
    return { compiled, executor, work: await device.checked(() => start(pacer)), options };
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
