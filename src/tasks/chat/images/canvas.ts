/** One image on the GPU, which is resized there and then cut into patches. */
import { ceilDivide } from "../../../../kernels/arithmetic.ts";
import { RESIZE, RESIZE_SIDE, resizeTaps } from "../../../../kernels/image/resize.ts";
import type { PixelSettings, Size } from "../../../../models/blocks/vision.ts";
import { dispatch } from "../../../checkpoint/weight-writer.ts";
import { type Device, Usage } from "../../../gpu/device.ts";
import type { Binder, Pipelines } from "../../../gpu/pipelines.ts";
import type { Pixels } from "../../../protocol/images.ts";
import { setUp, type Work } from "./work.ts";

/** A photo may be larger than a binding, so its first pass takes it in bands of rows. */
const BAND_BYTES = 16 * 2 ** 20;
/** Of a pass, for each pixel of its larger side: six taps at most, of three channels. */
const PIXEL_FLOPS = 36;

const bytesOf = ({ width, height }: Size) => 4 * width * height;

export class Canvas {
  readonly #device: Device;
  readonly #resize: Binder;
  readonly #filter: PixelSettings["filter"];
  #image: GPUBuffer | undefined;

  static async open(device: Device, pipelines: Pipelines, filter: PixelSettings["filter"]): Promise<Canvas> {
    const resize = await pipelines.binderOf("resize", RESIZE, ["resize", "taps", "input", "output"]);
    return new Canvas(device, resize, filter);
  }

  private constructor(device: Device, resize: Binder, filter: PixelSettings["filter"]) {
    this.#device = device;
    this.#resize = resize;
    this.#filter = filter;
  }

  /** The pixels, row by row, as the work that was submitted leaves them. */
  get image(): GPUBuffer {
    return this.#image as GPUBuffer;
  }

  /** Uploads an image, and resizes it. */
  *draw(pixels: Pixels, size: Size): Generator<Work> {
    const { width, height, rgba } = pixels;
    const wide = { width: size.width, height };
    yield setUp(() => this.#replace(this.#create(bytesOf(wide))));
    const across = resizeTaps(this.#filter, width, size.width);
    const bandRows = Math.floor(BAND_BYTES / (4 * width));
    for (let firstRow = 0; firstRow < height; firstRow += bandRows) {
      const band = { width: size.width, height: Math.min(bandRows, height - firstRow) };
      const bytes = rgba.subarray(4 * width * firstRow, 4 * width * (firstRow + band.height));
      yield {
        flops: PIXEL_FLOPS * Math.max(width, size.width) * band.height,
        submit: () => {
          const input = this.#create(bytes.length, bytes);
          this.#pass(input, this.image, { ...across, size: band, firstRow, inputWidth: width });
          this.#device.destroyBuffer(input);
        },
      };
    }
    yield* this.resize(wide, size);
  }

  /** Across and then down, as in Pillow. */
  *resize(from: Size, to: Size): Generator<Work> {
    let current = from;
    for (const side of ["width", "height"] as const) {
      if (from[side] === to[side]) continue;
      const [before, size] = [current, { width: current.width, height: current.height, [side]: to[side] }];
      yield {
        flops: (PIXEL_FLOPS * Math.max(bytesOf(before), bytesOf(size))) / 4,
        submit: () => {
          const output = this.#create(bytesOf(size));
          const taps = resizeTaps(this.#filter, from[side], to[side]);
          this.#pass(this.image, output, {
            ...taps,
            size,
            inputWidth: before.width,
            isVertical: side === "height",
          });
          this.#replace(output);
        },
      };
      current = size;
    }
  }

  clear(): void {
    this.#replace(undefined);
  }

  #pass(
    input: GPUBuffer,
    output: GPUBuffer,
    pass: ReturnType<typeof resizeTaps> & {
      size: Size;
      inputWidth: number;
      firstRow?: number;
      isVertical?: boolean;
    },
  ): void {
    const { size, firstRow = 0, inputWidth, isVertical, stride } = pass;
    const settings = Uint32Array.of(
      size.width,
      size.height,
      firstRow,
      inputWidth,
      Number(!!isVertical),
      stride,
    );
    const resize = this.#create(settings.byteLength, settings);
    const taps = this.#create(pass.taps.byteLength, pass.taps);
    const buffers: Record<string, GPUBuffer> = { resize, taps, input, output };
    const bound = this.#resize((name) => buffers[name] as GPUBuffer);
    dispatch(this.#device, bound, [
      ceilDivide(size.width, RESIZE_SIDE),
      ceilDivide(size.height, RESIZE_SIDE),
    ]);
    for (const buffer of [resize, taps]) this.#device.destroyBuffer(buffer);
  }

  #create(bytes: number, contents?: ArrayBufferView<ArrayBuffer>): GPUBuffer {
    const usage = Usage.storage | Usage.uniform | Usage.copySource | Usage.copyTarget;
    const buffer = this.#device.createBuffer("image", bytes, usage);
    if (contents) this.#device.handle.queue.writeBuffer(buffer, 0, contents);
    return buffer;
  }

  #replace(image: GPUBuffer | undefined): void {
    if (this.#image) this.#device.destroyBuffer(this.#image);
    this.#image = image;
  }
}
