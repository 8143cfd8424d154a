/** Decodes images with the browser's own decoders, in a page or a worker. */

import type { ImageReader, Pixels } from "../../../../protocol/images.ts";
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage } from "./bad-image.ts";
import type { Header } from "./header.ts";
import { checkPngChecksums } from "./png-checksums.ts";
import { createReader } from "./reader.ts";

/** Safari's canvases hold at most 4,096 x 4,096 pixels, so a larger image is read in tiles. */
const TILE_SIDE = 4096;

export const browserImages: ImageReader = createReader({ decodeFile, pixelsOfBitmap });

async function decodeFile(bytes: Bytes, header: Header): Promise<Pixels> {
  if (header.format === "PNG") checkPngChecksums(bytes);
  const bitmap = await createImageBitmap(withoutExif(bytes, header), { colorSpaceConversion: "none" });
  try {
    return pixelsOfBitmap(bitmap);
  } finally {
    bitmap.close();
  }
}

/** Browsers apply EXIF's orientation in some formats only, and no option turns that off. */
function withoutExif(bytes: Bytes, { format, metadata }: Header): Blob {
  const exif = metadata.find(({ kind }) => kind === "exif");
  if (!exif) return new Blob([bytes]);
  // A WebP file states its own length, so its chunk is renamed.
  const rest = format === "WebP" ? ["JUNK", bytes.subarray(exif.start + 4)] : [bytes.subarray(exif.end)];
  return new Blob([bytes.subarray(0, exif.start), ...rest]);
}

function pixelsOfBitmap(bitmap: ImageBitmap): Pixels {
  const { width, height } = bitmap;
  const canvas = new OffscreenCanvas(Math.min(width, TILE_SIDE), Math.min(height, TILE_SIDE));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new BadImage("could not be read, since the browser gave no canvas.");
  context.fillStyle = "white";
  const readTile = (left: number, top: number): Bytes => {
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.drawImage(bitmap, -left, -top);
    const { data } = context.getImageData(
      0,
      0,
      Math.min(width - left, TILE_SIDE),
      Math.min(height - top, TILE_SIDE),
    );
    return new Uint8Array(data.buffer);
  };

  try {
    if (Math.max(width, height) <= TILE_SIDE) return { width, height, rgba: readTile(0, 0) };
    const rgba = new Uint8Array(width * height * 4);
    for (let top = 0; top < height; top += TILE_SIDE)
      for (let left = 0; left < width; left += TILE_SIDE) {
        const tile = readTile(left, top);
        const rowBytes = Math.min(width - left, TILE_SIDE) * 4;
        for (let y = 0; y * rowBytes < tile.length; y++)
          rgba.set(tile.subarray(y * rowBytes, (y + 1) * rowBytes), ((top + y) * width + left) * 4);
      }
    return { width, height, rgba };
  } catch (cause) {
    const isTainted = (cause as Error).name === "SecurityError";
    const problem = isTainted
      ? `comes from another origin without CORS, so its pixels cannot be read. Load it with crossOrigin = "anonymous".`
      : `could not be read from a canvas (${cause}).`;
    throw new BadImage(problem, { cause });
  } finally {
    // Safari counts a canvas against its memory until it is collected.
    canvas.width = 0;
  }
}
