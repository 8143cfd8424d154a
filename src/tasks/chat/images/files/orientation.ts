/** Turns pixels upright as Pillow's `exif_transpose` does: by EXIF's orientation, or else by XMP's. */

import type { Pixels } from "../../../../protocol/images.ts";
import type { Bytes } from "../../../../sources/source.ts";
import { textAt } from "./formats.ts";
import type { Header } from "./header.ts";

const ORIENTATION_TAG = 0x112;
const TIFF_SHORT = 3;
/** A quarter turn reads columns. Strips this wide keep them in the CPU's cache. */
const STRIP_PIXELS = 64;

export function orientationOf({ metadata }: Header): number {
  const [exif, xmp] = ["exif", "xmp"].map((kind) => metadata.find((each) => each.kind === kind)?.data);
  return (exif && fromExif(exif)) ?? (xmp && fromXmp(xmp)) ?? 1;
}

function fromExif(data: Bytes): number | undefined {
  const tiff = data.subarray(textAt(data, 0, 4) === "Exif" ? 6 : 0);
  const view = new DataView(tiff.buffer, tiff.byteOffset, tiff.length);
  const isLittleEndian = textAt(tiff, 0, 2) === "II";
  const uint16 = (at: number) => view.getUint16(at, isLittleEndian);
  const uint32 = (at: number) => view.getUint32(at, isLittleEndian);
  try {
    const directory = uint32(4);
    for (let index = 0; index < uint16(directory); index++) {
      const entry = directory + 2 + 12 * index;
      if (uint16(entry) === ORIENTATION_TAG)
        return (uint16(entry + 2) === TIFF_SHORT ? uint16 : uint32)(entry + 8);
    }
  } catch {
    // Broken EXIF does not spoil the picture.
  }
  return undefined;
}

function fromXmp(data: Bytes): number {
  return Number(/tiff:Orientation(?:="|>)(\d)/.exec(new TextDecoder().decode(data))?.[1] ?? 1);
}

export function upright(stored: Pixels, orientation: number): Pixels {
  if (orientation < 2 || orientation > 8) return stored;
  const mirrorsX = [2, 3, 7, 8].includes(orientation);
  const mirrorsY = [3, 4, 6, 7].includes(orientation);
  const [storedX, storedY] = [mirrorsX ? -1 : 1, mirrorsY ? -stored.width : stored.width];
  const origin = (mirrorsX ? stored.width - 1 : 0) + (mirrorsY ? (stored.height - 1) * stored.width : 0);
  const [width, height, stepX, stepY] =
    orientation > 4
      ? [stored.height, stored.width, storedY, storedX]
      : [stored.width, stored.height, storedX, storedY];

  const from = new Uint32Array(stored.rgba.buffer, stored.rgba.byteOffset, width * height);
  const to = new Uint32Array(from.length);
  for (let left = 0; left < width; left += STRIP_PIXELS) {
    const right = Math.min(left + STRIP_PIXELS, width);
    for (let y = 0; y < height; y++)
      for (let x = left; x < right; x++) to[y * width + x] = from[origin + x * stepX + y * stepY] as number;
  }
  return { width, height, rgba: new Uint8Array(to.buffer) };
}
