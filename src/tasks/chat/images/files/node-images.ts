/** Decodes images with sharp, which is native code and an optional dependency. */

import type { ImageReader, Pixels } from "../../../../protocol/images.ts";
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage } from "./bad-image.ts";
import type { Header } from "./header.ts";
import { MAX_PIXELS } from "./limits.ts";
import { createReader, type ReaderSettings } from "./reader.ts";

/** libjpeg's warnings about what some cameras write, which loses no pixel. Its others mean a damaged picture. */
const HARMLESS_WARNING =
  /extraneous bytes|Invalid SOS parameters|unknown JFIF revision|Unknown Adobe color|bad ICC marker/;

export const nodeImages = (settings?: ReaderSettings): ImageReader => createReader({ decodeFile }, settings);

async function decodeFile(bytes: Bytes, header: Header): Promise<Pixels> {
  const pixels = await decodeUnless("warning", bytes).catch((error) => {
    if (!HARMLESS_WARNING.test(error.message)) throw error;
    return decodeUnless("error", bytes);
  });
  return onScreen(pixels, header);
}

/** sharp paints the margin around a GIF's frame black, and crops it on screens of some sizes, such as 1024 x 768. */
function onScreen(pixels: Pixels, { width, height, frame }: Header): Pixels {
  if (!frame || (frame.width === width && frame.height === height)) return pixels;
  const rgba = new Uint8Array(width * height * 4);
  rgba.set(frame.margin);
  const words = new Uint32Array(rgba.buffer);
  words.fill(words[0] as number);
  for (let y = frame.top; y < frame.top + frame.height; y++) {
    const start = (y * pixels.width + frame.left) * 4;
    rgba.set(pixels.rgba.subarray(start, start + frame.width * 4), (y * width + frame.left) * 4);
  }
  return { width, height, rgba };
}

async function decodeUnless(failOn: "warning" | "error", bytes: Bytes): Promise<Pixels> {
  const { default: sharp } = await import("sharp").catch((cause) => {
    const remedy = `Run "npm install --include=optional sharp".`;
    throw new BadImage(`cannot be decoded, since the "sharp" package did not load. ${remedy}`, { cause });
  });
  const image = sharp(bytes, { failOn, ignoreIcc: true, limitInputPixels: MAX_PIXELS });
  const { space, hasAlpha } = await image.metadata();
  // sharp would convert inks through a printer's profile, and round transparency otherwise than Pillow.
  if (space === "cmyk") image.pipelineColourspace("cmyk").toColourspace("cmyk");
  else image.toColourspace("srgb").ensureAlpha();
  const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
  const rgba = new Uint8Array(data);
  if (space === "cmyk") inksToRgb(rgba);
  else if (hasAlpha) layOverWhite(rgba);
  return { width: info.width, height: info.height, rgba };
}

function inksToRgb(pixels: Bytes): void {
  for (let at = 0; at < pixels.length; at += 4) {
    const light = (255 - (pixels[at + 3] as number)) / 255;
    for (let each = at; each < at + 3; each++) pixels[each] = (255 - (pixels[each] as number)) * light + 0.5;
  }
}

function layOverWhite(pixels: Bytes): void {
  for (let at = 0; at < pixels.length; at += 4) {
    const opacity = (pixels[at + 3] as number) / 255;
    for (let each = at; each < at + 3; each++)
      pixels[each] = 255.5 - (255 - (pixels[each] as number)) * opacity;
  }
}
