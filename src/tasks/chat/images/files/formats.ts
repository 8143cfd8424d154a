/** Tells a file's format from its first bytes. Names and media types are often wrong. */
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage } from "./bad-image.ts";

export type Format = "JPEG" | "PNG" | "WebP" | "GIF" | "AVIF";

const SUPPORTED: [Format, RegExp][] = [
  ["JPEG", /^\xff\xd8\xff/],
  ["PNG", /^\x89PNG\r\n/],
  ["WebP", /^RIFF.{4}WEBP/s],
  ["GIF", /^GIF8[79]a/],
  // Any of the first brands of the ftyp box.
  ["AVIF", /^.{4}ftyp(.{4}){0,8}avi[fs]/s],
];

const REFUSED: [string, RegExp][] = [
  ["a HEIC image", /^.{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)/s],
  ["a camera's raw file", /^(.{4}ftypcrx |FUJIFILMCCD|IIRO|IIU\0)/s],
  ["a video", /^(.{4}ftyp|.E\xdf\xa3|RIFF.{4}AVI )/s],
  ["a TIFF image or a camera's raw file", /^(II[*+]\0|MM\0[*+])/],
  ["a BMP image", /^BM.{4}\0{4}/s],
  ["a PDF document", /^%PDF-/],
  ["a JPEG XL image", /^(\xff\n|.{4}JXL )/s],
  ["a JPEG 2000 image", /^(\xffO\xffQ|.{4}jP {2})/s],
  ["a Photoshop document", /^8BPS/],
  ["an ICO icon", /^\0\0.\0[^\0]\0/s],
  ["a ZIP archive or an office document", /^PK..[^\0]\0/s],
  ["an SVG drawing", /^(?!.*<(!doctype )?html)\W*<(.*<)?svg[\s>]/is],
];

const WEB_PAGE = /^\W*<(.*<)?(!doctype html|html|head|body|script|meta|title)\b/is;
const SNIFFED_BYTES = 1024;
const FORMATS = "JPEG, PNG, WebP, GIF or AVIF";

/** One character for each byte. `TextDecoder`'s latin1 is Windows-1252, which is not that. */
export const textAt = (bytes: Bytes, start: number, length: number): string =>
  String.fromCharCode(...bytes.subarray(start, start + length));

export function formatOf(bytes: Bytes): Format {
  const start = textAt(bytes, 0, SNIFFED_BYTES);
  const [format] = SUPPORTED.find(([, pattern]) => pattern.test(start)) ?? [];
  if (format) return format;
  if (!start) throw new BadImage("is empty.");
  const [refused] = REFUSED.find(([, pattern]) => pattern.test(start)) ?? [];
  if (refused) throw new BadImage(`is ${refused}, which is not supported. Convert it to ${FORMATS}.`);
  if (WEB_PAGE.test(start))
    throw new BadImage(
      "is an HTML page, not an image. Give the address of the image itself, which must need no login.",
    );
  throw new BadImage(`is not a ${FORMATS} file.`);
}

/** An animated AVIF also holds its first frame as a still image. sharp reads only that, and only under its brand. */
export function asStill(bytes: Bytes): Bytes {
  if (!/^.{4}ftypavis(.{4}){1,8}avif/s.test(textAt(bytes, 0, 48))) return bytes;
  const still = Uint8Array.from(bytes);
  still.set(new TextEncoder().encode("avif"), 8);
  return still;
}
