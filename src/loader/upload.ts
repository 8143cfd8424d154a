/** Streams weights from a source into their GPU buffers. Matrices are repacked and quantised on the GPU. */
import { STORED_FORMATS } from "../../kernels/formats/matrix.ts";
import { repackShader, repackWorkgroups } from "../../kernels/repack/repack.ts";
import { quadsOf } from "../../kernels/resources.ts";
import { type Device, Usage } from "../gpu/device.ts";
import type { Pipelines } from "../gpu/pipelines.ts";
import type { Weight, WeightPiece } from "../graph/weight.ts";
import type { Checkpoint, Source } from "./source.ts";
import { planReads, type Transfer, type WeightResource } from "./upload-plan.ts";

const PARALLEL_READS = 6;

export interface UploadOptions {
  readonly device: Device;
  readonly pipelines: Pipelines;
  readonly source: Pick<Source, "readRange">;
  readonly checkpoint: Checkpoint;
  bufferOf(resource: WeightResource): GPUBuffer;
  readonly signal?: AbortSignal;
  onProgress?(loadedBytes: number, totalBytes: number): void;
}

export async function uploadWeights(
  resources: readonly WeightResource[],
  options: UploadOptions,
): Promise<void> {
  const { device, pipelines, source, bufferOf, signal, onProgress } = options;
  const { queue } = device.handle;
  const reads = planReads(resources, options.checkpoint);
  const totalBytes = reads.reduce((sum, { start, end }) => sum + end - start, 0);
  const stagingBytes = reads.reduce((most, { start, end }) => Math.max(most, end - start), 16);
  const { stored, rows } = await device.checked(() => ({
    stored: device.createBuffer(
      "stored rows",
      16 * Math.ceil(stagingBytes / 16),
      Usage.storage | Usage.copyTarget,
    ),
    rows: device.createBuffer("row range", 16, Usage.uniform | Usage.copyTarget),
  }));
  const vectors = new Map<WeightResource, Float32Array<ArrayBuffer>>();

  // The queue runs in order, so one staging buffer serves every transfer.
  async function transfer({ resource, piece }: Transfer, bytes: Uint8Array<ArrayBuffer>): Promise<void> {
    if (resource.kind === "vector") {
      const values = vectors.get(resource) ?? new Float32Array(resource.bytes / 4);
      vectors.set(resource, values);
      fillVector(values, resource.weight, piece, bytes);
      return device.checked(() => queue.writeBuffer(bufferOf(resource), 0, values));
    }
    const { part } = resource;
    const row = firstRow(part.weight, piece) - 4 * (part.firstExpert * part.quads + part.firstQuad);
    const buffers = new Map(Object.entries({ rows, stored, packed: bufferOf(resource) }));
    const { pipeline, bindGroup } = await pipelines.bind("repack", repackShader(part, piece.type), buffers);
    return device.checked(() => {
      queue.writeBuffer(stored, 0, bytes);
      queue.writeBuffer(rows, 0, Uint32Array.of(piece.rows, row, piece.targetStep));
      device.submit((encoder) => {
        const pass = encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindGroup);
        pass.dispatchWorkgroups(repackWorkgroups(part, piece.rows));
        pass.end();
      });
    });
  }

  let loadedBytes = 0;
  async function readUntilDone(): Promise<void> {
    for (let read = reads.shift(); read; read = reads.shift()) {
      signal?.throwIfAborted();
      const { file, start, end, transfers } = read;
      const bytes = await source.readRange(file, start, end);
      await Promise.all(
        transfers.map((each) => transfer(each, bytes.subarray(each.start - start, each.end - start))),
      );
      // Without this wait, a fast source would pile the whole file up in the driver.
      await device.checked(() => queue.onSubmittedWorkDone());
      loadedBytes += end - start;
      onProgress?.(loadedBytes, totalBytes);
    }
  }

  try {
    onProgress?.(0, totalBytes);
    await Promise.all(Array.from({ length: PARALLEL_READS }, readUntilDone));
  } finally {
    reads.length = 0;
    device.destroyBuffer(stored);
    device.destroyBuffer(rows);
  }
}

/** Where a piece starts among all rows of its weight. Each expert is padded to whole quads. */
function firstRow(weight: Weight, piece: WeightPiece): number {
  return piece.expert * 4 * quadsOf(weight.rows) + piece.targetRow;
}

function fillVector(values: Float32Array, weight: Weight, piece: WeightPiece, bytes: Uint8Array): void {
  const words = new Uint32Array(Math.ceil(bytes.length / 4));
  new Uint8Array(words.buffer).set(bytes);
  const { decode } = STORED_FORMATS[piece.type];
  for (let row = 0; row < piece.rows; row++) {
    values[firstRow(weight, piece) + row * piece.targetStep] = decode(words, row) + (weight.addend ?? 0);
  }
}
