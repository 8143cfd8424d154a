/** An image on its way from a request to pixels. */
import type { Bytes } from "../sources/source.ts";

/** A `data:` URL, an absolute address, a file or decoded pixels. */
export type ImageSource = string | Blob | ImageBitmap;

export interface ImagePart {
  /** Its place in the request, for errors. */
  name: string;
  source: ImageSource;
  isLowDetail: boolean;
  /** The index of its message, and how much of that message's text comes before it. */
  message: number;
  offset: number;
}

/** An image in an encoded prompt. */
export interface PlacedImage {
  file: ImageFile;
  /** Upright. */
  size: { width: number; height: number };
  isLowDetail: boolean;
  /** Where the tokens of each of its views, such as its tiles, start. */
  starts: number[];
}

/** An image that is within the limits, and not yet decoded. It is plain data, which a worker's port can carry. */
export interface ImageFile {
  /** Its place in the request, for errors. */
  readonly name: string;
  /** The SHA-256 of a file's bytes, or of a bitmap's size and pixels. */
  readonly hash: Bytes;
  /** As the header has them: EXIF may yet turn the image. */
  readonly width: number;
  readonly height: number;
  readonly contents: Bytes | Pixels;
}

/** Upright RGBA rows, with anything transparent laid over white. Readers ignore the fourth byte. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  readonly rgba: Bytes;
}

/** What differs between a browser and Node. */
export interface ImageReader {
  read(source: ImageSource, request: { name: string; signal: AbortSignal }): Promise<ImageFile>;
  decode(file: ImageFile): Promise<Pixels>;
}
