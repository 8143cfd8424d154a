import { ShaderLMError } from "../error.ts";
import { requestAdapter, requireGpu } from "./adapter.ts";
import { bestCapabilities, bestDescriptor, type Capabilities, portableCapabilities } from "./capabilities.ts";

/** WebGPU's flag values, which Node does not have as globals. */
export const Usage = {
  mapRead: 1,
  mapWrite: 2,
  copySource: 4,
  copyTarget: 8,
  uniform: 64,
  storage: 128,
};

const ERROR_FILTERS: GPUErrorFilter[] = ["validation", "internal", "out-of-memory"];
const LOSS_NOTICE_MS = 500;

export interface DeviceOptions {
  /** From `requestAdapter`, if the caller has one already. It must be unused: an adapter gives only one device. */
  adapter?: GPUAdapter | Promise<GPUAdapter>;
  /** "portable" keeps to WebGPU's default limits, and asks for no optional feature. */
  kernels?: "auto" | "portable";
}

export async function openDevice(gpu: GPU | undefined, options: DeviceOptions = {}): Promise<Device> {
  const adapter = await (options.adapter ?? requestAdapter(gpu));
  const isPortable = options.kernels === "portable";
  const handle = await adapter.requestDevice(isPortable ? {} : bestDescriptor(adapter)).catch((cause) => {
    throw new ShaderLMError("no-webgpu", `WebGPU gave no device: ${cause}`, { cause });
  });
  const capabilities = isPortable
    ? portableCapabilities(adapter, handle)
    : await bestCapabilities(requireGpu(gpu), adapter, handle);
  return new Device(handle, adapter.info, capabilities);
}

/** A GPU device that counts its memory and turns WebGPU's silent failures into errors. */
export class Device {
  readonly handle: GPUDevice;
  readonly adapter: Pick<GPUAdapterInfo, "vendor" | "architecture" | "device" | "description">;
  readonly capabilities: Capabilities;
  readonly #stopWatching: () => void;
  #bytes = 0;
  #ended: ShaderLMError | undefined;
  /** The reject functions of the pending `checked` calls, which a lost device may never settle. */
  readonly #waiting = new Set<(error: ShaderLMError) => void>();
  /** An error from a call outside `checked`, such as a write. The next `checked` to finish reports it. */
  #uncaptured: GPUError | undefined;

  constructor(handle: GPUDevice, info: GPUAdapterInfo, capabilities: Capabilities) {
    const { vendor, architecture, device, description } = info;
    this.handle = handle;
    this.adapter = { vendor, architecture, device, description };
    this.capabilities = capabilities;
    handle.onuncapturederror = ({ error }) => {
      this.#uncaptured ??= error;
    };
    this.#stopWatching = watchLoss(handle, (error) => this.#end(error));
  }

  /** The size of all live buffers. */
  get bytes(): number {
    return this.#ended ? 0 : this.#bytes;
  }

  get isLost(): boolean {
    return this.#ended?.code === "device-lost";
  }

  createBuffer(label: string, size: number, usage: number): GPUBuffer {
    this.#bytes += size;
    return this.handle.createBuffer({ label, size, usage });
  }

  destroyBuffer(buffer: GPUBuffer): void {
    this.#bytes -= buffer.size;
    buffer.destroy();
  }

  /** Runs `calls` at once and returns their result, or rejects if the GPU refused any of them or is gone. */
  checked<Result>(calls: () => Result | Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      this.#waiting.add(reject);
      this.#scoped(calls)
        .then(resolve, reject)
        .finally(() => this.#waiting.delete(reject));
    });
  }

  /** Submits what `record` encodes, and resolves once the GPU has run it. */
  run(record: (encoder: GPUCommandEncoder) => void): Promise<undefined> {
    return this.checked(() => {
      this.submit(record);
      return this.handle.queue.onSubmittedWorkDone();
    });
  }

  submit(record: (encoder: GPUCommandEncoder) => void): void {
    const encoder = this.handle.createCommandEncoder();
    record(encoder);
    this.handle.queue.submit([encoder.finish()]);
  }

  destroy(): void {
    this.#end(new ShaderLMError("disposed", "The engine was disposed."));
    this.handle.destroy();
  }

  async #scoped<Result>(calls: () => Result | Promise<Result>): Promise<Result> {
    for (const filter of ERROR_FILTERS) this.handle.pushErrorScope(filter);
    const running = (async () => calls())();
    const scopes = Promise.all(ERROR_FILTERS.map(() => this.handle.popErrorScope().catch(() => null)));
    const [result] = await Promise.allSettled([running]);
    const [memory, internal, validation] = await scopes;
    const refusal = internal ?? validation ?? this.#uncaptured;
    this.#uncaptured = undefined;
    if (memory) throw new ShaderLMError("out-of-memory", `The GPU is out of memory: ${memory.message}`);
    if (refusal) throw new ShaderLMError("gpu-error", `The GPU refused a command: ${refusal.message}`);
    if (result.status === "fulfilled") return result.value;
    const cause = result.reason;
    if (cause instanceof ShaderLMError) throw cause;
    // A browser may reject pending calls before it reports the device as lost, so wait for that report.
    await new Promise((resolve) => setTimeout(resolve, LOSS_NOTICE_MS));
    throw new ShaderLMError("gpu-error", `${cause}`, { cause });
  }

  #end(error: ShaderLMError): void {
    this.#ended ??= error;
    for (const reject of this.#waiting) reject(this.#ended);
    // WebGPU may never free an ended device's listeners. They would leak the error, and through its stack whatever
    // the callers hold, such as a tokenizer.
    this.#stopWatching();
    this.handle.onuncapturederror = null;
  }
}

/** Returns a function that unsubscribes `onLoss`, which a plain `then` would hold for ever. */
function watchLoss(handle: GPUDevice, onLoss: (error: ShaderLMError) => void): () => void {
  const listeners = new Set([onLoss]);
  void handle.lost.then(({ message }) => {
    for (const listener of listeners)
      listener(new ShaderLMError("device-lost", `The GPU device was lost: ${message || "no reason given"}`));
  });
  return () => listeners.clear();
}
