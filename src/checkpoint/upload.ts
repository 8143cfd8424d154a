/** Streams weights from a source to the GPU, a few bounded reads at a time. */
import type { Resource } from "../../kernels/resources.ts";
import { Queue } from "../sources/queue.ts";
import { type FileRange, lengthOf } from "../sources/ranges.ts";
import type { Bytes, PlannedReader, Source } from "../sources/source.ts";
import type { Checkpoint } from "./types.ts";
import { compareRanges, gainOf, planReads, type Read, type Transfer } from "./upload-plan.ts";
import { type WeightTarget, WeightWriter } from "./weight-writer.ts";

const PARALLEL_READS = 6;

export interface UploadOptions extends WeightTarget {
  readonly source: Pick<Source, "readRange" | "ignoresRange" | "download">;
  readonly checkpoint: Checkpoint;
  readonly signal?: AbortSignal;
  onProgress?(loadedBytes: number, totalBytes: number): void;
}

/** Fills the matrices and vectors among `resources`. */
export async function uploadWeights(resources: readonly Resource[], options: UploadOptions): Promise<void> {
  const { device, source, signal, onProgress } = options;
  const reads = planReads(resources, options.checkpoint);
  const allRanges = reads.flatMap(({ ranges }) => ranges);
  const totalBytes = lengthOf(allRanges);
  const factors = reads[0]?.transfers.length === 0 && reads.shift();
  const longestBytes = reads.reduce((most, { ranges }) => Math.max(most, lengthOf(ranges)), 0);
  const allTransfers = reads.flatMap(({ transfers }) => transfers);
  const { Merger } = factors ? await import("./adapter/merger.ts") : {};
  const merger = Merger && (await device.checked(() => new Merger(allTransfers, options)));
  const writer = await device.checked(() => new WeightWriter(allTransfers, options, merger));

  const gains = new Map<string, Promise<Bytes>>();
  function readGain(range: FileRange): Promise<Bytes> {
    const gain = gains.get(keyOf(range)) ?? source.readRange(range.file, range.start, range.end);
    gains.set(keyOf(range), gain);
    return gain;
  }

  const buffers: Bytes[] = [];
  let loadedBytes = 0;
  async function upload({ ranges, transfers }: Read, reader: PlannedReader): Promise<void> {
    signal?.throwIfAborted();
    // Fresh memory for each read would be several times slower.
    const buffer = buffers.pop() ?? new Uint8Array(longestBytes);
    let free = buffer;
    const reading = ranges.map(({ file, start, end }) => {
      const into = free.subarray(0, end - start);
      free = free.subarray(end - start);
      return reader.readRange(file, start, end, into);
    });
    const [contents, ownGains] = await Promise.all([
      Promise.all(reading),
      Promise.all(transfers.map(gainOf).map((gain) => gain && readGain(gain))),
    ]);
    const bytesOf = ({ file, start, end }: FileRange) => {
      const index = ranges.findLastIndex((range) => range.file === file && range.start <= start);
      const first = (ranges[index] as FileRange).start;
      return (contents[index] as Bytes).subarray(start - first, end - first);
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
    buffers.push(buffer);
    countLoaded(lengthOf(ranges));
  }
  function countLoaded(bytes: number): void {
    loadedBytes += bytes;
    if (!isOver) onProgress?.(loadedBytes, totalBytes);
  }

  const gainsOf = (transfers: readonly Transfer[]) => transfers.flatMap((each) => gainOf(each) ?? []);
  let isOver = false;
  try {
    const allGains = [...new Map(gainsOf(allTransfers).map((gain) => [keyOf(gain), gain])).values()];
    const reader: PlannedReader = (await source.download?.plan([...allRanges, ...allGains])) ?? source;
    onProgress?.(0, totalBytes);
    await device.checked(() => {
      for (const resource of resources) if (resource.kind === "vector") writer.writeConstants(resource);
    });
    if (factors) await merger?.readFactors(factors.ranges, reader, countLoaded);
    // A host that ignores Range resends the file for each backward read, so the gains are read first, in file order.
    if (source.ignoresRange?.() && !reader.arrival) {
      for (const gain of allGains.sort(compareRanges)) await readGain(gain);
    }
    // A read joins the queue only once its bytes have arrived, so that one that is still downloading blocks no other.
    const queue = new Queue(PARALLEL_READS);
    const uploads = reads.map(async (read) => {
      await reader.arrival?.([...read.ranges, ...gainsOf(read.transfers)]);
      await queue.run(async () => isOver || upload(read, reader));
    });
    await Promise.all(uploads);
    await reader.verify?.();
  } finally {
    isOver = true;
    writer.destroy();
    merger?.destroy();
  }
}

const keyOf = ({ file, start, end }: FileRange) => `${start} ${end} ${file}`;
