/** One image on the GPU, which is resized there and then cut into patches. */
import { ceilDivide } from "../../../../kernels/arithmetic.ts";
import {
  inputRowsOf,
  RESIZE,
  RESIZE_SIDE,
  type ResizePass,
  resizePasses,
} from "../../../../kernels/image/resize.ts";
import type { PixelSettings, Size } from "../../../../models/blocks/vision.ts";
import { dispatch } from "../../../checkpoint/weight-writer.ts";
import { type Device, Usage } from "../../../gpu/device.ts";
import type { Binder, Pipelines } from "../../../gpu/pipelines.ts";
import type { Pixels } from "../../../protocol/images.ts";
import { setUp, type Work } from "../../../runtime/work.ts";

/** A photo may be larger than a binding, so its first pass takes it in bands of rows. */
const BAND_BYTES = 16 * 2 ** 20;

const bytesOf = ({ width, height }: Size) => 4 * width * height;
const flopsOf = ({ to, stride }: ResizePass) => 2 * stride * bytesOf(to);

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
    const [pass, ...others] = resizePasses(this.#filter, pixels, size) as [ResizePass, ...ResizePass[]];
    yield setUp(() => this.#replace(this.#create(bytesOf(pass.to))));
    const bandRows = Math.ceil((pass.to.height * BAND_BYTES) / (4 * width * height));
    for (let first = 0; first < pass.to.height; first += bandRows) {
      const end = Math.min(first + bandRows, pass.to.height);
      yield {
        flops: (flopsOf(pass) * (end - first)) / pass.to.height,
        submit: () => {
          const [firstInput, endInput] = inputRowsOf(pass, first, end);
          const bytes = rgba.subarray(4 * width * firstInput, 4 * width * endInput);
          const input = this.#create(bytes.length, bytes);
          this.#run(pass, { input, output: this.image }, { first, end, firstInput });
          this.#device.destroyBuffer(input);
        },
      };
    }
    yield* others.map((other) => this.#inPlace(other));
  }

  resize(from: Size, to: Size): Work[] {
    return resizePasses(this.#filter, from, to).map((pass) => this.#inPlace(pass));
  }

  clear(): void {
    this.#replace(undefined);
  }

  #inPlace(pass: ResizePass): Work {
    return {
      flops: flopsOf(pass),
      submit: () => {
        const output = this.#create(bytesOf(pass.to));
        this.#run(pass, { input: this.image, output }, { first: 0, end: pass.to.height, firstInput: 0 });
        this.#replace(output);
      },
    };
  }

  #run(
    pass: ResizePass,
    images: Record<"input" | "output", GPUBuffer>,
    { first, end, firstInput }: Record<"first" | "end" | "firstInput", number>,
  ): void {
    const { from, to, isVertical, stride } = pass;
    // `Resize` in resize.wgsl.
    const settings = Uint32Array.of(
      to.width,
      end - first,
      first,
      firstInput,
      from.width,
      Number(isVertical),
      stride,
      0,
    );
    const resize = this.#create(settings.byteLength, settings);
    const taps = this.#create(pass.taps.byteLength, pass.taps);
    const buffers: Record<string, GPUBuffer> = { resize, taps, ...images };
    const bound = this.#resize((name) => buffers[name] as GPUBuffer);
    dispatch(this.#device, bound, [ceilDivide(to.width, RESIZE_SIDE), ceilDivide(end - first, RESIZE_SIDE)]);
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
