/**
 * A workload on a GPU device of its own. Where the first choice of kernels or of weight format fails, the session
 * tries the next, and after the device is lost, it loads again, once, for all the requests that wait.
 */
import { compileToFit, type FitOptions } from "../compiler/fit.ts";
import { type LoadWarning, ShaderLMError } from "../error.ts";
import { NO_OPTIONAL_FEATURES } from "../gpu/capabilities.ts";
import { type DeviceOptions, openDevice } from "../gpu/device.ts";
import { Executor } from "./executor.ts";
import { type Limits, loadWorkload, type Programs, type Workload } from "./load.ts";
import { Pacer } from "./pacer.ts";
import { needsSelfTest, withSelfTest } from "./self-test.ts";
import { type Turns, takeTurns } from "./turns.ts";

/** The positions that the KV cache starts with. Most chats never wait for it to grow. */
const FIRST_POSITIONS = 1024;

export interface SessionOptions
  extends Omit<FitOptions, "capabilities">,
    DeviceOptions,
    Omit<Limits, "reservedBytes"> {
  /** `navigator.gpu` or Dawn's. Undefined gives the "no-webgpu" error. */
  readonly gpu: GPU | undefined;
  readonly signal?: AbortSignal;
  /** Counts bytes of the checkpoint that have reached the GPU. After the last, shaders may still be compiling. */
  onProgress?(loadedBytes: number, totalBytes: number): void;
  onWarning?(warning: LoadWarning): void;
}

export interface Session<Runner> extends Turns<Runner> {
  /** The programs on the latest device, which may be lost. */
  programs(): Programs<string>;
  /** Frees the device. Requests, running or waiting, reject with the code "disposed". */
  dispose(): void;
}

/** `hasFailed` says that a kernel did not compile or miscomputed, so this attempt uses no optional feature. */
type Attempt = SessionOptions & { readonly hasFailed?: boolean };

export async function openSession<Name extends string, Runner>(
  workload: Workload<Name, Runner>,
  options: SessionOptions,
): Promise<Session<Runner>> {
  let loaded = await loadWithFallbacks(workload, options);
  const device = () => loaded.programs.executor.device;
  const disposal = new AbortController();
  return {
    programs: () => loaded.programs,
    ...takeTurns({
      current: () => (disposal.signal.aborted || device().isLost ? undefined : loaded.runner),
      async restore() {
        disposal.signal.throwIfAborted();
        device().destroy();
        const fresh = { adapter: undefined, onProgress: undefined, signal: disposal.signal };
        loaded = await loadWithFallbacks(workload, { ...loaded.attempt, ...fresh });
        if (disposal.signal.aborted) device().destroy();
      },
    }),
    dispose() {
      disposal.abort(new ShaderLMError("disposed", "The engine was disposed."));
      device().destroy();
    },
  };
}

async function loadWithFallbacks<Name extends string, Runner>(
  workload: Workload<Name, Runner>,
  attempt: Attempt,
): Promise<{ programs: Programs<Name>; runner: Runner; attempt: Attempt }> {
  const { signal, hasFailed, maxConcurrency, maxMemoryBytes, speculation, quantization = "auto" } = attempt;
  const device = await openDevice(attempt.gpu, attempt);
  const abandon = () => device.destroy();
  const retry = (change: Partial<Attempt>) => {
    abandon();
    return loadWithFallbacks(workload, { ...attempt, adapter: undefined, ...change });
  };
  let canUseFewerBits = false;
  signal?.addEventListener("abort", abandon);
  try {
    const capabilities = { ...device.capabilities, ...(hasFailed && NO_OPTIONAL_FEATURES) };
    const compiled = compileToFit(workload.graphs, { ...attempt, capabilities });
    canUseFewerBits = quantization === "auto" && compiled.options.quantization !== "q4";
    const reservedBytes = workload.graphs.reservedBytes?.(compiled);
    const limits = { maxConcurrency, maxMemoryBytes, reservedBytes, speculation };
    const programs = {
      compiled,
      executor: new Executor(device, FIRST_POSITIONS),
      pacer: new Pacer(),
      limits,
    };
    const checked = needsSelfTest(device) ? withSelfTest(workload) : workload;
    const runner = await loadWorkload(checked, programs, attempt);
    await programs.pacer.calibrate(device);
    return { programs, runner, attempt };
  } catch (error) {
    abandon();
    signal?.throwIfAborted();
    if (!(error instanceof ShaderLMError)) throw error;
    if (error.code === "out-of-memory" && canUseFewerBits) return retry({ quantization: "q4" });
    if (error.code !== "gpu-error") throw error;
    if (hasFailed || attempt.kernels === "portable") {
      const message = `Even the portable kernels fail on this GPU. Update its driver or the browser. ${error.message}`;
      throw new ShaderLMError("gpu-error", message, { cause: error });
    }
    const loaded = await retry({ hasFailed: true });
    const message = `The fastest kernels fail on this GPU, so slower ones are used. ${error.message}`;
    attempt.onWarning?.({ code: "kernel-fallback", message });
    return loaded;
  } finally {
    signal?.removeEventListener("abort", abandon);
  }
}
