/** Streams weights from a source to the GPU, a few bounded reads at a time. */
import type { Checkpoint, Source } from "./source.ts";
import { planReads, type WeightResource } from "./upload-plan.ts";
import { type WeightTarget, WeightWriter } from "./weight-writer.ts";

const PARALLEL_READS = 6;

export interface UploadOptions extends WeightTarget {
  readonly source: Pick<Source, "readRange">;
  readonly checkpoint: Checkpoint;
  readonly signal?: AbortSignal;
  onProgress?(loadedBytes: number, totalBytes: number): void;
}

export async function uploadWeights(
  resources: readonly WeightResource[],
  options: UploadOptions,
): Promise<void> {
  const { device, source, signal, onProgress } = options;
  const reads = planReads(resources, options.checkpoint);
  const totalBytes = reads.reduce((sum, { start, end }) => sum + end - start, 0);
  const writer = await device.checked(
    () =>
      new WeightWriter(
        reads.flatMap(({ transfers }) => transfers),
        options,
      ),
  );

  let loadedBytes = 0;
  async function readUntilDone(): Promise<void> {
    for (let read = reads.shift(); read; read = reads.shift()) {
      signal?.throwIfAborted();
      const { file, start, end, transfers } = read;
      const bytes = await source.readRange(file, start, end);
      await Promise.all(
        transfers.map((each) => writer.write(each, bytes.subarray(each.start - start, each.end - start))),
      );
      // Without this wait, a fast source would pile the whole file up in the driver.
      await device.checked(() => device.handle.queue.onSubmittedWorkDone());
      loadedBytes += end - start;
      onProgress?.(loadedBytes, totalBytes);
    }
  }

  try {
    onProgress?.(0, totalBytes);
    await Promise.all(Array.from({ length: PARALLEL_READS }, readUntilDone));
  } finally {
    reads.length = 0;
    writer.destroy();
  }
}
