/** Streams weights from a source to the GPU, a few bounded reads at a time. */
import type { Resource } from "../../kernels/resources.ts";
import { lengthOf } from "../sources/cache/ranges.ts";
import type { Bytes, Source } from "../sources/source.ts";
import type { Checkpoint } from "./types.ts";
import { compareRanges, type FileRange, gainOf, planReads } from "./upload-plan.ts";
import { type WeightTarget, WeightWriter } from "./weight-writer.ts";

const PARALLEL_READS = 6;

export interface UploadOptions extends WeightTarget {
  readonly source: Pick<Source, "readRange" | "ignoresRange">;
  readonly checkpoint: Checkpoint;
  readonly signal?: AbortSignal;
  onProgress?(loadedBytes: number, totalBytes: number): void;
}

/** Fills the matrices and vectors among `resources`. */
export async function uploadWeights(resources: readonly Resource[], options: UploadOptions): Promise<void> {
  const { device, source, signal, onProgress } = options;
  const reads = planReads(resources, options.checkpoint);
  const totalBytes = lengthOf(reads.flatMap(({ ranges }) => ranges));
  const longestBytes = reads.reduce((most, { ranges }) => Math.max(most, lengthOf(ranges)), 0);
  const allTransfers = reads.flatMap(({ transfers }) => transfers);
  const writer = await device.checked(() => new WeightWriter(allTransfers, options));

  const gains = new Map<string, Promise<Bytes>>();
  function readGain({ file, start, end }: FileRange): Promise<Bytes> {
    const key = `${start} ${end} ${file}`;
    const gain = gains.get(key) ?? source.readRange(file, start, end);
    gains.set(key, gain);
    return gain;
  }

  let loadedBytes = 0;
  async function readUntilDone(): Promise<void> {
    let buffer: Uint8Array<ArrayBuffer> | undefined;
    for (let read = reads.shift(); read; read = reads.shift()) {
      signal?.throwIfAborted();
      const { ranges, transfers } = read;
      // Fresh memory for each read would be several times slower.
      buffer ??= new Uint8Array(longestBytes);
      let free = buffer;
      const reading = ranges.map(({ file, start, end }) => {
        const into = free.subarray(0, end - start);
        free = free.subarray(end - start);
        return source.readRange(file, start, end, into);
      });
      const [contents, ownGains] = await Promise.all([
        Promise.all(reading),
        Promise.all(transfers.map(gainOf).map((gain) => gain && readGain(gain))),
      ]);
      const bytesOf = ({ file, start, end }: FileRange) => {
        const index = ranges.findLastIndex((range) => range.file === file && range.start <= start);
        const first = (ranges[index] as FileRange).start;
        return (contents[index] as Uint8Array<ArrayBuffer>).subarray(start - first, end - first);
      };
      await Promise.all(
        transfers.map((each, index) => {
          const bytes = each.segments.map((segment) =>
            segment === gainOf(each) ? (ownGains[index] as Bytes) : bytesOf(segment),
          );
          return writer.write(each, bytes);
        }),
      );
      // Without this wait, a fast source would pile the whole file up in the driver.
      await device.checked(() => device.handle.queue.onSubmittedWorkDone());
      loadedBytes += lengthOf(ranges);
      onProgress?.(loadedBytes, totalBytes);
    }
  }

  try {
    onProgress?.(0, totalBytes);
    await device.checked(() => {
      for (const resource of resources) if (resource.kind === "vector") writer.writeConstants(resource);
    });
    // A host that ignores Range resends the file for each backward read, so the gains are read first, in file order.
    if (source.ignoresRange?.()) {
      const inFileOrder = allTransfers.flatMap((each) => gainOf(each) ?? []).sort(compareRanges);
      for (const gain of inFileOrder) await readGain(gain);
    }
    await Promise.all(Array.from({ length: PARALLEL_READS }, readUntilDone));
  } finally {
    reads.length = 0;
    writer.destroy();
  }
}
