/**
 * Mapped buffers for large uploads, used in turn. `writeBuffer` takes Chromium's GPU process about twice as long, and
 * that process is the bottleneck of a load from the cache.
 */
import { type Device, Usage } from "../gpu/device.ts";
import { Queue } from "../sources/queue.ts";

const MAX_BUFFERS = 6;
/** `GPUMapMode.WRITE`, which Node does not have as a global. */
const MAP_FOR_WRITING = 2;

export class Staging {
  readonly #device: Device;
  readonly #bytes: number;
  readonly #queue = new Queue(MAX_BUFFERS);
  readonly #all: GPUBuffer[] = [];
  readonly #free: GPUBuffer[] = [];

  /** Each buffer holds `bytes`, and is made on first need. */
  constructor(device: Device, bytes: number) {
    this.#device = device;
    this.#bytes = bytes;
  }

  /** Lends a buffer whose first `bytes` are mapped. `use` must unmap it, and submit whatever reads it. */
  lend(bytes: number, use: (buffer: GPUBuffer) => void): Promise<void> {
    const device = this.#device;
    return this.#queue.run(async () => {
      const buffer = this.#free.shift() ?? (await device.checked(() => this.#create()));
      await device.checked(() => buffer.mapAsync(MAP_FOR_WRITING, 0, bytes));
      await device.checked(() => use(buffer));
      this.#free.push(buffer);
    });
  }

  destroy(): void {
    for (const buffer of this.#all) this.#device.destroyBuffer(buffer);
  }

  #create(): GPUBuffer {
    const buffer = this.#device.createBuffer("staging", this.#bytes, Usage.mapWrite | Usage.copySource);
    this.#all.push(buffer);
    return buffer;
  }
}
