/** Reads a request's images within one budget of bytes: each source once, and a few at a time. */
import type { ImageFile, ImagePart, ImageReader, ImageSource } from "../../../../protocol/images.ts";
import { Queue } from "../../../../sources/queue.ts";
import { BadImage, naming } from "./bad-image.ts";
import type { ReadRequest } from "./reader.ts";

export const MAX_REQUEST_BYTES = 512 * 2 ** 20;
const READS_AT_ONCE = 6;

/** Returns a file for each part. The first failure aborts the other reads. */
export async function readAll(
  reader: ImageReader,
  parts: readonly Pick<ImagePart, "name" | "source">[],
  callerSignal: AbortSignal,
): Promise<ImageFile[]> {
  let total = 0;
  function countBytes(bytes: number): void {
    total += bytes;
    if (total > MAX_REQUEST_BYTES)
      throw new BadImage(
        `takes the request's images over their limit of ${MAX_REQUEST_BYTES / 2 ** 20} MiB in all. Send fewer, or scale them down.`,
      );
  }
  const sources = parts.map(({ source }) => source);
  const distinct = parts.filter(({ source }, index) => sources.indexOf(source) === index);
  for (const { name, source } of distinct) await naming(name, async () => countBytes(bytesOf(source)));

  const [queue, failed] = [new Queue(READS_AT_ONCE), new AbortController()];
  const signal = AbortSignal.any([callerSignal, failed.signal]);
  const read = (source: ImageSource, request: ReadRequest) =>
    reader.read(source, request).catch((error) => {
      failed.abort(error);
      throw error;
    });
  const files = await Promise.all(
    distinct.map(({ name, source }) => queue.run(() => read(source, { name, signal, countBytes }))),
  );
  const fileOf = new Map(distinct.map(({ source }, index) => [source, files[index]]));
  return parts.map(({ name, source }) => ({ ...(fileOf.get(source) as ImageFile), name }));
}

/** What is known before a read. A bitmap's pixels are copied. */
function bytesOf(source: ImageSource): number {
  if (typeof source === "string") return source.length;
  return "arrayBuffer" in source ? source.size : source.width * source.height * 4;
}
