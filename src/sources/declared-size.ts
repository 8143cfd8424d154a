/** The length of a safetensors file according to its own header, for hosts that do not state one. */
import type { Bytes } from "./source.ts";

export const LENGTH_BYTES = 8;
/** Most headers fit, so that one read finds both the length and the header. */
export const FIRST_READ_BYTES = 128 * 1024;
export const MAX_HEADER_BYTES = 25_000_000;

export function dataStartOf(head: Bytes): number {
  return LENGTH_BYTES + Number(new DataView(head.buffer, head.byteOffset).getBigUint64(0, true));
}

/**
 * `readFirst` returns the file's first bytes, or all if it has fewer. A file with an unreadable header gets
 * the size of what was read, which is enough for the header's checks to name the fault.
 */
export async function declaredSize(readFirst: (length: number) => Promise<Bytes>): Promise<number> {
  let head = await readFirst(FIRST_READ_BYTES);
  if (head.length < FIRST_READ_BYTES) return head.length;
  const dataStart = dataStartOf(head);
  if (dataStart > head.length && dataStart <= MAX_HEADER_BYTES) head = await readFirst(dataStart);
  try {
    const header = JSON.parse(new TextDecoder().decode(head.subarray(LENGTH_BYTES, dataStart)));
    const ends = Object.values(header).map((tensor) => dataStart + Object(tensor).data_offsets?.[1]);
    return ends.filter(Number.isSafeInteger).reduce((size, end) => Math.max(size, end), head.length);
  } catch {
    return head.length;
  }
}
