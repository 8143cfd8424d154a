/** The steps from a request's image to pixels that a browser and Node share. */

import type { ImageFile, ImageReader, Pixels } from "../../../../protocol/images.ts";
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage, naming } from "./bad-image.ts";
import { bytesOfDataUrl } from "./data-url.ts";
import { type DownloadOptions, download } from "./download.ts";
import { asStill } from "./formats.ts";
import { type Header, readHeader } from "./header.ts";
import { checkFileBytes, checkSize } from "./limits.ts";
import { orientationOf, upright } from "./orientation.ts";

export interface ReaderSettings {
  /** If set, no address is fetched, and this sentence ends the error's message. */
  readonly addressRefusal?: string;
}

export interface ReadRequest extends DownloadOptions {
  readonly name: string;
}

interface Decoder {
  /** The pixels as the file stores them, over white: EXIF, ICC profiles and gamma are not applied. */
  decodeFile(bytes: Bytes, header: Header): Promise<Pixels>;
  pixelsOfBitmap?(bitmap: ImageBitmap): Pixels;
}

type Unnamed = Omit<ImageFile, "name">;

export function createReader(decoder: Decoder, settings: ReaderSettings = {}): ImageReader {
  return {
    read: (source, { name, ...options }: ReadRequest) =>
      naming(name, async () => {
        options.signal.throwIfAborted();
        if (typeof source === "string")
          return { name, ...(await fileOf(await bytesOfUrl(source, options, settings))) };
        if ("arrayBuffer" in source) return { name, ...(await fileOf(await bytesOfBlob(source))) };
        return { name, ...(await fileOfBitmap(source, decoder)) };
      }),
    decode: ({ name, contents }) =>
      naming(name, async () => {
        if ("rgba" in contents) return contents;
        const header = readHeader(contents);
        const stored = await decoder.decodeFile(asStill(contents), header).catch((cause) => {
          if (cause instanceof BadImage) throw cause;
          const reason = String(cause?.message ?? cause).replace(/\.?(\n.*)?$/s, "");
          const problem = `is a corrupt ${header.format} file, or of a kind that cannot be decoded here`;
          throw new BadImage(`${problem} (${reason}).`, { cause });
        });
        return upright(stored, orientationOf(header));
      }),
  };
}

const sha256 = async (bytes: Bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));

async function fileOf(contents: Bytes): Promise<Unnamed> {
  const { width, height } = readHeader(contents);
  return { hash: await sha256(contents), width, height, contents };
}

async function fileOfBitmap(bitmap: ImageBitmap, { pixelsOfBitmap }: Decoder): Promise<Unnamed> {
  const { width, height } = bitmap;
  if (!pixelsOfBitmap) throw new BadImage("is an ImageBitmap, which only a browser can read. Pass a Blob.");
  if (width === 0)
    throw new BadImage("is a closed ImageBitmap. Keep it open for as long as it is in the messages.");
  checkSize(bitmap);
  const contents = pixelsOfBitmap(bitmap);
  // The pixels are hashed first, so that they need not be copied to join the size.
  const size = new Uint8Array(Uint32Array.of(width, height).buffer);
  const hash = await sha256(Uint8Array.of(...size, ...(await sha256(contents.rgba))));
  return { hash, width, height, contents };
}

async function bytesOfBlob(blob: Blob): Promise<Bytes> {
  checkFileBytes(blob.size);
  try {
    return new Uint8Array(await blob.arrayBuffer());
  } catch (cause) {
    throw new BadImage("is a file that could not be read. It may have been moved or changed.", { cause });
  }
}

async function bytesOfUrl(
  text: string,
  options: DownloadOptions,
  { addressRefusal }: ReaderSettings,
): Promise<Bytes> {
  if (/^\s*data:/i.test(text)) return bytesOfDataUrl(text);
  if (!/^\s*(https?|blob):/i.test(text)) throw new BadImage(adviceFor(text));
  if (addressRefusal) throw new BadImage(`is an address. ${addressRefusal}`);
  if (!URL.canParse(text)) throw new BadImage("is not a valid address.");
  return download(new URL(text), options);
}

function adviceFor(text: string): string {
  if (/^[\w+/=\s-]{64}/.test(text) && !text.includes("."))
    return `looks like bare base64. Put "data:image/jpeg;base64," before it.`;
  // A scheme of one letter would be a Windows drive.
  const [scheme] = /^[a-z][a-z\d+.-]{1,31}:/i.exec(text) ?? [];
  const problem = scheme ? `has the scheme ${scheme}, which is not read` : "is not an absolute address";
  return `${problem}. Give a data: URL or a whole http(s) address. Pass a file as a Blob, such as Node's fs.openAsBlob makes.`;
}
