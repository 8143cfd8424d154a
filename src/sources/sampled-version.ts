/** The version of a file whose host sends neither ETag nor Last-Modified. */
import { sha256 } from "./sha256.ts";
import type { Source } from "./source.ts";

const SAMPLES = 4;
const SAMPLE_BYTES = 256;

/** A hash of evenly spaced samples. Without Range they would cost a whole download, so the file then counts as new. */
export async function sampledVersion(source: Source, path: string, size: number): Promise<string> {
  if (source.ignoresRange?.()) return crypto.randomUUID();
  const samples = Array.from({ length: SAMPLES }, async (_, index) => {
    const end = Math.ceil((size * (index + 1)) / SAMPLES);
    return sha256(await source.readRange(path, Math.max(0, end - SAMPLE_BYTES), end));
  });
  return sha256((await Promise.all(samples)).join());
}
