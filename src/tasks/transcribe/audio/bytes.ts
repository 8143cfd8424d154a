import { badAudio } from "./bad-audio.ts";

/** Returns fewer bytes only if the Blob ends before `end`. */
export async function readBytes(blob: Blob, start: number, end: number): Promise<ArrayBuffer> {
  try {
    const piece = blob.slice(Math.min(start, blob.size), Math.min(end, blob.size));
    const bytes = await piece.arrayBuffer();
    if (bytes.byteLength !== piece.size) throw new Error(`Got ${bytes.byteLength} of ${piece.size} bytes.`);
    return bytes;
  } catch (cause) {
    throw badAudio("could not be read. It may have been moved or changed since it was opened.", { cause });
  }
}
