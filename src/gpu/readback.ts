import { type Device, Usage } from "./device.ts";

/** A reusable buffer for bringing one GPU buffer's contents to JavaScript, one read at a time. */
export class Readback {
  readonly #device: Device;
  readonly #source: GPUBuffer;
  readonly #mappable: GPUBuffer;

  constructor(device: Device, source: GPUBuffer) {
    this.#device = device;
    this.#source = source;
    this.#mappable = device.createBuffer(
      `${source.label} readback`,
      source.size,
      Usage.mapRead | Usage.copyTarget,
    );
  }

  /** Submits what `record` encodes, and gives the source's first `bytes` as that work leaves them. */
  read(record?: (encoder: GPUCommandEncoder) => void, bytes = this.#source.size): Promise<ArrayBuffer> {
    return this.#device.checked(async () => {
      this.#device.submit((encoder) => {
        record?.(encoder);
        encoder.copyBufferToBuffer(this.#source, 0, this.#mappable, 0, bytes);
      });
      await this.#mappable.mapAsync(Usage.mapRead, 0, bytes);
      const contents = this.#mappable.getMappedRange(0, bytes).slice(0);
      this.#mappable.unmap();
      return contents;
    });
  }

  destroy(): void {
    this.#device.destroyBuffer(this.#mappable);
  }
}
