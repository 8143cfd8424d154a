/** Tells a picture that the engine takes from any other file, by its bytes. A name or a stated type may lie. */

import { formatNumber } from "../wording.ts";

/** The engine's limits. */
export const MAX_PICTURES = 64;
const MAX_REQUEST_BYTES = 2 ** 29;
const MAX_BYTES = 2 ** 26;
const MAX_PIXELS = 2 ** 26;
const MAX_SIDE = 32_768;

/** Each pattern matches a file's first bytes, one character for each. SVG is absent, since it can hold scripts. */
const SIGNATURES = {
  "image/jpeg": /^\xff\xd8\xff/,
  "image/png": /^\x89PNG\r\n/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "image/gif": /^GIF8[79]a/,
  "image/avif": /^.{4}ftyp(.{4})*?avi[fs]/s,
};
const SIGNATURE_BYTES = 64;

export const MEDIA_TYPES = Object.keys(SIGNATURES);

export interface Picture {
  /** The SHA-256 of its bytes, in hexadecimal. */
  id: string;
  /** The file's bytes, unchanged. */
  blob: Blob;
}

/** A picture that is repeated counts once. */
export const fitsInRequest = (blobs: (Blob | undefined)[]) =>
  [...new Set(blobs)].reduce((sum, blob) => sum + (blob?.size ?? 0), 0) <= MAX_REQUEST_BYTES;

/** Returns the reason if the file is refused, worded to follow its name. */
export async function readPicture(file: Blob): Promise<Picture | string> {
  try {
    const start = String.fromCharCode(...new Uint8Array(await file.slice(0, SIGNATURE_BYTES).arrayBuffer()));
    const [type] = Object.entries(SIGNATURES).find(([, signature]) => signature.test(start)) ?? [];
    if (!type) return "is not a JPEG, PNG, WebP, GIF or AVIF picture.";
    if (file.size > MAX_BYTES) return "is over 64 MiB. Attach a smaller copy.";
    // A copy, since the file may be changed or removed before it is sent.
    const bytes = await file.arrayBuffer();
    const blob = new Blob([bytes], { type });
    return (await checkDimensions(blob)) ?? { id: await hashOf(bytes), blob };
  } catch {
    return "could not be read. It may be a folder, or have been moved.";
  }
}

/** Decodes the whole picture, as the engine will. */
export async function isDecodable({ blob }: Picture): Promise<boolean> {
  const bitmap = await createImageBitmap(blob).catch(() => undefined);
  bitmap?.close();
  return bitmap !== undefined;
}

/** Returns the reason if the picture has too many pixels. An image that is never drawn has only its header decoded. */
async function checkDimensions(blob: Blob): Promise<string | undefined> {
  const image = new Image();
  await new Promise((resolve) =>
    Object.assign(image, { onload: resolve, onerror: resolve, src: URL.createObjectURL(blob) }),
  );
  URL.revokeObjectURL(image.src);
  const { naturalWidth: width, naturalHeight: height } = image;
  if (width * height <= MAX_PIXELS && Math.max(width, height) <= MAX_SIDE) return undefined;
  const limit = `67 megapixels, and ${formatNumber(MAX_SIDE)} pixels a side`;
  return `is ${formatNumber(width)} by ${formatNumber(height)} pixels. The limit is ${limit}.`;
}

async function hashOf(bytes: ArrayBuffer): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
