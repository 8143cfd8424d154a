/** Firefox returns the rows before the damage of a corrupt PNG file, so its checksums are compared here. */
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage } from "./bad-image.ts";
import { textAt } from "./formats.ts";

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

function crc32(bytes: Bytes): number {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++)
    crc = (crc >>> 8) ^ (CRC_TABLE[(crc ^ (bytes[at] as number)) & 255] as number);
  return ~crc;
}

/** The file must be whole, as `readHeader` has found it. */
export function checkPngChecksums(bytes: Bytes): void {
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  for (let start = 8, end = 0; textAt(bytes, start + 4, 4) !== "IEND"; start = end) {
    end = start + 12 + view.getUint32(start);
    if (
      textAt(bytes, start + 4, 4) === "IDAT" &&
      crc32(bytes.subarray(start + 4, end - 4)) !== view.getInt32(end - 4)
    )
      throw new BadImage("is a corrupt PNG file: a checksum is wrong.");
  }
}
