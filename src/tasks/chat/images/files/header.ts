/**
 * Walks a file's segments, chunks or boxes without decoding them. Libraries for headers give the size alone. Since
 * decoders differ on both, this also finds the orientation, and whether the file is whole.
 */

import type { Size } from "../../../../../models/blocks/vision.ts";
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage } from "./bad-image.ts";
import { type Format, formatOf, textAt } from "./formats.ts";
import { checkSize } from "./limits.ts";

/** A part of the file that holds EXIF or XMP, from `start` to `end`. Its `data` is without the framing. */
export interface Metadata {
  readonly kind: "exif" | "xmp";
  readonly start: number;
  readonly end: number;
  readonly data: Bytes;
}

/** A GIF's first frame, which may leave a margin on its screen. */
export interface Frame extends Size {
  readonly left: number;
  readonly top: number;
  /** The margin's RGB in Pillow: the palette's first colour, or white if the frame has transparency. */
  readonly margin: ArrayLike<number>;
}

export interface Header extends Size {
  readonly format: Format;
  readonly metadata: readonly Metadata[];
  readonly frame?: Frame;
}

interface Walk {
  readonly bytes: Bytes;
  /** Throws a RangeError past the file's end. */
  readonly view: DataView;
  onSize(width: number, height: number): void;
  onMetadata(metadata: Metadata): void;
  onFrame(frame: Frame): void;
}

export function readHeader(bytes: Bytes): Header {
  const format = formatOf(bytes);
  const header = { format, width: 0, height: 0, metadata: [] as Metadata[] };
  try {
    const end = WALKERS[format]({
      bytes,
      view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length),
      // A file may state several sizes, such as a canvas's and a frame's. Each must be within the limits.
      onSize(width, height) {
        header.width = Math.max(header.width, width);
        header.height = Math.max(header.height, height);
        checkSize(header);
      },
      onMetadata(found) {
        if (!header.metadata.some(({ kind }) => kind === found.kind)) header.metadata.push(found);
      },
      onFrame: (frame) => Object.assign(header, { frame }),
    });
    if (end <= bytes.length && header.width > 0) return header;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw new BadImage(`is a cut or corrupt ${format} file.`);
}

/** Each returns where the image ends. More may follow, as a motion photo's video does. */
const WALKERS: Record<Format, (walk: Walk) => number> = {
  JPEG: walkJpeg,
  PNG: walkPng,
  WebP: walkWebp,
  GIF: walkGif,
  AVIF: walkAvif,
};

const JPEG_APP1 = 0xe1;
const JPEG_END = 0xd9;
const isJpegFrame = (marker: number) => marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
/** Whether a marker starts a segment with a length. Stuffed bytes, restart markers and fill bytes do not. */
const isJpegSegment = (marker: number) => marker >= 0xc0 && marker < 0xff && (marker < 0xd0 || marker > 0xd8);

function walkJpeg({ bytes, view, onSize, onMetadata }: Walk): number {
  for (let start = 2, end = 0; start >= 0; start = bytes.indexOf(0xff, end)) {
    const marker = view.getUint8(start + 1);
    if (marker === JPEG_END) return start + 2;
    end = isJpegSegment(marker) ? start + 2 + view.getUint16(start + 2) : start + 1;
    if (isJpegFrame(marker)) onSize(view.getUint16(start + 7), view.getUint16(start + 5));
    if (marker !== JPEG_APP1) continue;
    const data = bytes.subarray(start + 4, end);
    if (textAt(data, 0, 5) === "Exif\0") onMetadata({ kind: "exif", start, end, data });
    else if (textAt(data, 0, 23) === "http://ns.adobe.com/xap") onMetadata({ kind: "xmp", start, end, data });
  }
  return Infinity;
}

/** A file that was preallocated and never filled ends in zeros, which would pass for millions of empty chunks. */
const NO_TYPE = "\0\0\0\0";

function walkPng({ bytes, view, onSize, onMetadata }: Walk): number {
  for (let start = 8, end = 0; ; start = end) {
    end = start + 12 + view.getUint32(start);
    const type = textAt(bytes, start + 4, 4);
    const data = bytes.subarray(start + 8, end - 4);
    if (type === NO_TYPE) return Infinity;
    if (type === "IEND") return end;
    if (type === "IHDR") onSize(view.getUint32(start + 8), view.getUint32(start + 12));
    if (type === "eXIf") onMetadata({ kind: "exif", start, end, data });
    if (type === "iTXt" && textAt(data, 0, 17) === "XML:com.adobe.xmp")
      onMetadata({ kind: "xmp", start, end, data });
  }
}

function walkWebp({ bytes, view, onSize, onMetadata }: Walk): number {
  const fileEnd = 8 + view.getUint32(4, true);
  const bits = (at: number, first: number, count: number) =>
    (view.getUint32(at, true) >>> first) % 2 ** count;
  let end = 12;
  for (let start = end; start + 8 <= fileEnd; start = end + (end % 2)) {
    const at = start + 8;
    end = at + view.getUint32(start + 4, true);
    const type = textAt(bytes, start, 4);
    const data = bytes.subarray(at, end);
    if (type === NO_TYPE) return Infinity;
    if (type === "VP8X") onSize(1 + bits(at + 4, 0, 24), 1 + bits(at + 6, 8, 24));
    if (type === "VP8L") onSize(1 + bits(at + 1, 0, 14), 1 + bits(at + 1, 14, 14));
    if (type === "VP8 ") onSize(bits(at + 6, 0, 14), bits(at + 6, 16, 14));
    if (type === "EXIF") onMetadata({ kind: "exif", start, end, data });
    if (type === "XMP ") onMetadata({ kind: "xmp", start, end, data });
  }
  return Math.max(end, fileEnd);
}

const GIF_EXTENSION = 0x21;
const GIF_CONTROL = 0x21f9;
const GIF_FRAME = 0x2c;

/** Stops after the first frame. */
function walkGif({ bytes, view, onSize, onFrame }: Walk): number {
  const uint16 = (at: number) => view.getUint16(at, true);
  const paletteBytes = (flags: number) => (flags & 0x80 ? 6 << (flags & 7) : 0);
  const afterBlocks = (first: number) => {
    let at = first;
    while (view.getUint8(at) > 0) at += 1 + view.getUint8(at);
    return at + 1;
  };
  let at = 13 + paletteBytes(view.getUint8(10));
  let isTransparent = false;
  while (view.getUint8(at) !== GIF_FRAME) {
    if (view.getUint16(at) === GIF_CONTROL) isTransparent = view.getUint8(at + 3) % 2 === 1;
    at = view.getUint8(at) === GIF_EXTENSION ? afterBlocks(at + 2) : at + 1;
  }
  const frame = { left: uint16(at + 1), top: uint16(at + 3), width: uint16(at + 5), height: uint16(at + 7) };
  // Decoders enlarge the screen to hold the frame.
  onSize(Math.max(uint16(6), frame.left + frame.width), Math.max(uint16(8), frame.top + frame.height));
  const ownPaletteBytes = paletteBytes(view.getUint8(at + 9));
  const palette = ownPaletteBytes > 0 ? at + 10 : 13;
  onFrame({ ...frame, margin: isTransparent ? [255, 255, 255] : bytes.subarray(palette, palette + 3) });
  return afterBlocks(at + 11 + ownPaletteBytes);
}

/** The boxes that lead to the sizes, each with the offset of its first child. */
const AVIF_PATH = [
  ["meta", 12],
  ["iprp", 8],
  ["ipco", 8],
] as const;

/** Every decoder applies an AVIF's own rotation, which replaces EXIF's. */
function walkAvif({ bytes, view, onSize }: Walk): number {
  let hasData = false;
  const walkBoxes = (first: number, last: number, depth: number): number => {
    const [parent, childOffset = 0] = AVIF_PATH[depth] ?? [];
    let start = first;
    while (start + 8 <= last) {
      const stated = view.getUint32(start);
      const isLong = stated === 1 && start + 16 <= last;
      const length = isLong ? Number(view.getBigUint64(start + 8)) : stated || last - start;
      const type = textAt(bytes, start + 4, 4);
      // Trailing garbage after the data is allowed, but a truncated box of the image is not.
      const isBox = length >= 8 && start + length <= last;
      if (!isBox && hasData && depth === 0 && !["mdat", "meta", "moov"].includes(type)) break;
      if (length < 8) return Infinity;
      if (type === "mdat" || type === "idat") hasData = true;
      if (type === parent) walkBoxes(start + childOffset, start + length, depth + 1);
      if (type === "ispe") onSize(view.getUint32(start + 12), view.getUint32(start + 16));
      start += length;
    }
    return start;
  };
  const end = walkBoxes(0, bytes.length, 0);
  return hasData ? end : Infinity;
}
