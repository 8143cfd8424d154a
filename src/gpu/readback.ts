import { type Device, Usage } from "./device.ts";

export const READBACK_USAGE = Usage.mapRead | Usage.copyTarget;

/** Copies one GPU buffer's contents to JavaScript. As many reads may be in flight as there are staging buffers. */
export class Readback {
  readonly #device: Device;
  readonly #source: GPUBuffer;
  readonly #staging: readonly GPUBuffer[];
  #reads = 0;

  constructor(
    device: Device,
    source: GPUBuffer,
    staging = [device.createBuffer(`${source.label} readback`, source.size, READBACK_USAGE)],
  ) {
    this.#device = device;
    this.#source = source;
    this.#staging = staging;
  }

  /** Submits what `record` encodes, and returns the source's first `bytes` as that work leaves them. */
  read(record?: (encoder: GPUCommandEncoder) => void, bytes = this.#source.size): Promise<ArrayBuffer> {
    const staging = this.#staging[this.#reads++ % this.#staging.length] as GPUBuffer;
    return this.#device.checked(async () => {
      this.#device.submit((encoder) => {
        record?.(encoder);
        encoder.copyBufferToBuffer(this.#source, 0, staging, 0, bytes);
      });
      await staging.mapAsync(Usage.mapRead, 0, bytes);
      const contents = staging.getMappedRange(0, bytes).slice(0);
      staging.unmap();
      return contents;
    });
  }

  destroy(): void {
    for (const buffer of this.#staging) this.#device.destroyBuffer(buffer);
  }
}

/** One read of a whole buffer, as `Readback.read`, through a staging buffer that is then freed. */
export function readOnce(
  device: Device,
  source: GPUBuffer,
  record?: (encoder: GPUCommandEncoder) => void,
): Promise<ArrayBuffer> {
  return device.checked(() => {
    const readback = new Readback(device, source);
    return readback.read(record).finally(() => readback.destroy());
  });
}
