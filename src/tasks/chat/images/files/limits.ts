/** The limits of one image. They hold before anything is decoded. */
import type { Size } from "../../../../../models/blocks/vision.ts";
import { BadImage } from "./bad-image.ts";

export const MAX_FILE_BYTES = 64 * 2 ** 20;
export const MAX_PIXELS = 2 ** 26;
const MAX_SIDE = 32_768;

export function checkFileBytes(bytes: number): void {
  if (bytes > MAX_FILE_BYTES)
    throw new BadImage(
      `is over the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Scale it down, or save it as JPEG.`,
    );
}

export function checkSize({ width, height }: Size): void {
  const size = `is ${width} x ${height} pixels`;
  if (width * height === 0) throw new BadImage(`${size}, so it shows nothing.`);
  if (Math.max(width, height) > MAX_SIDE)
    throw new BadImage(`${size}, over the limit of ${MAX_SIDE} a side. Scale it down, or cut it up.`);
  if (width * height > MAX_PIXELS)
    throw new BadImage(`${size}, over the limit of ${MAX_PIXELS} in all. Scale it down.`);
}
