/** Decodes an image once for its first request, and not at all for a follow-up, which needs only its size. */
import type { Size } from "../../../../models/blocks/vision.ts";
import type { ImageFile, ImageReader, Pixels } from "../../../protocol/images.ts";
import { hexadecimal } from "../../../sources/sha256.ts";

const MAX_SIZES = 4096;
/**
 * The most decoded pixels that wait for the GPU, enough for the largest image. Older ones are dropped, and
 * decoded again.
 */
const MAX_WAITING_BYTES = 2 ** 28;

export class DecodedImages {
  readonly #decode: ImageReader["decode"];
  /** Both by hash, the oldest first. */
  readonly #sizes = new Map<string, Size>();
  readonly #waiting = new Map<string, Pixels>();

  constructor(decode: ImageReader["decode"]) {
    this.#decode = decode;
  }

  /** The upright size, if the image has been decoded. */
  sizeOf({ hash }: ImageFile): Size | undefined {
    return this.#sizes.get(hexadecimal(hash));
  }

  /** Rejects if the file is broken. */
  async measure(file: ImageFile): Promise<Size> {
    const known = this.sizeOf(file);
    if (known) return known;
    const pixels = await this.#decode(file);
    const size = { width: pixels.width, height: pixels.height };
    const key = hexadecimal(file.hash);
    this.#sizes.set(key, size);
    const [oldest = key] = this.#sizes.keys();
    if (this.#sizes.size > MAX_SIZES) this.#sizes.delete(oldest);
    let bytes = pixels.rgba.length;
    for (const [other, { rgba }] of [...this.#waiting].reverse()) {
      bytes += rgba.length;
      if (bytes > MAX_WAITING_BYTES) this.#waiting.delete(other);
    }
    this.#waiting.set(key, pixels);
    return size;
  }

  take = async (file: ImageFile): Promise<Pixels> => {
    const pixels = this.#waiting.get(hexadecimal(file.hash));
    this.drop(file);
    return pixels ?? this.#decode(file);
  };

  drop({ hash }: ImageFile): void {
    this.#waiting.delete(hexadecimal(hash));
  }
}
