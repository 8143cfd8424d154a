/**
 * Adds LoRA updates to matrices as they load. The factors are read first, in file order, and held until the upload
 * ends. Each stored tile then goes through the merge kernel, band by band, and the ordinary repack reads the sums.
 */
import { mergedTile, mergeShader, mergeWorkgroups } from "../../../kernels/merge/merge.ts";
import {
  describeTile,
  REPACK_ROWS,
  repackShader,
  repackWorkgroups,
  TILE_BYTES,
} from "../../../kernels/repack/repack.ts";
import type { Shader } from "../../gpu/compose.ts";
import { Usage } from "../../gpu/device.ts";
import type { BoundShader } from "../../gpu/pipelines.ts";
import type { Factor, LoraUpdate } from "../../graph/lora.ts";
import type { StoredType } from "../../graph/storage.ts";
import { partOf } from "../../graph/weight.ts";
import type { FileRange } from "../../sources/ranges.ts";
import type { PlannedReader } from "../../sources/source.ts";
import { readFloats } from "../floats.ts";
import type { Checkpoint, StoredTensor } from "../types.ts";
import { READ_BYTES, type Transfer } from "../upload-plan.ts";
import { dispatch, type LoraWriter, type StagedSegment, type WeightTarget } from "../weight-writer.ts";

type Matrix = Transfer["resource"] & { kind: "matrix" };

export class Merger implements LoraWriter {
  readonly #target: WeightTarget;
  readonly #tensors = new Map<string, StoredTensor>();
  readonly #factors = new Map<string, Float32Array>();
  readonly #buffers: Record<"tile" | "down" | "up" | "merged", GPUBuffer>;
  readonly #bound = new Map<string, Promise<BoundShader>>();

  constructor(transfers: readonly Transfer[], target: WeightTarget & { checkpoint: Checkpoint }) {
    const bytes = { down: 0, up: 0, merged: 0 };
    for (const { storage, resource, piece } of transfers) {
      const { lora } = storage;
      if (!lora || resource.kind !== "matrix") continue;
      for (const { tensor } of [lora.down, lora.up])
        this.#tensors.set(tensor, target.checkpoint.get(tensor) as StoredTensor);
      const { columns } = resource.part.weight;
      const rows = Math.min(piece.rows, bandRows(columns, lora));
      bytes.down = Math.max(bytes.down, 4 * lora.rank * columns);
      bytes.up = Math.max(bytes.up, 4 * lora.rank * rows);
      // One more row has room for the norm's gain.
      bytes.merged = Math.max(bytes.merged, 4 * (rows + 1) * columns);
    }
    const create = (name: keyof typeof bytes) =>
      target.device.createBuffer(name, bytes[name], Usage.storage | Usage.copyTarget);
    const tile = target.device.createBuffer("tile", TILE_BYTES, Usage.uniform | Usage.copyTarget);
    this.#target = target;
    this.#buffers = { tile, down: create("down"), up: create("up"), merged: create("merged") };
  }

  /** `ranges` cover the factors. `onRead` gets the size of each read. */
  async readFactors(ranges: readonly FileRange[], reader: PlannedReader, onRead: (bytes: number) => void) {
    const pending = new Map(
      [...this.#tensors].map(([name, tensor]) => [
        name,
        { ...tensor, bytes: new Uint8Array(tensor.end - tensor.start) },
      ]),
    );
    for (const { file, start: first, end: last } of ranges) {
      for (let start = first; start < last; start += READ_BYTES) {
        const end = Math.min(last, start + READ_BYTES);
        await reader.arrival?.([{ file, start, end }]);
        const read = await reader.readRange(file, start, end);
        for (const [name, tensor] of pending) {
          if (tensor.file !== file || tensor.start >= end) continue;
          const from = Math.max(start, tensor.start);
          tensor.bytes.set(read.subarray(from - start, tensor.end - start), from - tensor.start);
          if (tensor.end > end) continue;
          this.#factors.set(name, readFloats(tensor.bytes, tensor.dtype as StoredType));
          pending.delete(name);
        }
        onRead(end - start);
      }
    }
  }

  async prepare(
    transfer: Transfer,
    segments: readonly StagedSegment[],
    stored: GPUBuffer,
  ): Promise<() => void> {
    const { storage, piece } = transfer;
    const [resource, lora] = [transfer.resource as Matrix, storage.lora as LoraUpdate];
    const { part } = resource;
    const { columns } = part.weight;
    const { device, bufferOf } = this.#target;
    const { tile, down, up, merged } = this.#buffers;
    const [merge, repack] = await Promise.all([
      this.#bind("merge", mergeShader(storage, columns), { tile, stored, down, up, merged }),
      this.#bind(resource.name, repackShader(part, mergedTile(transfer).storage), {
        tile,
        stored: merged,
        repacked: bufferOf(resource),
      }),
    ]);
    const gain = storage.gains && segments.at(-1);
    const { queue } = device.handle;

    return () => {
      const rowBytes = 4 * columns;
      const sums = [{ firstByte: rowBytes, firstLine: 0, lineBytes: rowBytes }];
      if (gain) {
        device.submit((encoder) =>
          encoder.copyBufferToBuffer(stored, gain.firstByte, merged, 0, gain.end - gain.start),
        );
        sums.push({ ...gain, firstByte: 0 });
      }
      queue.writeBuffer(down, 0, this.#gather(lora.down, lora, { first: 0, step: 1, count: columns }));
      for (let first = 0, most = bandRows(columns, lora); first < piece.rows; first += most) {
        const band = { ...transfer, piece: partOf(piece, first, Math.min(most, piece.rows - first)) };
        const { sourceRow, sourceStep, rows } = band.piece;
        const ups = this.#gather(lora.up, lora, { first: sourceRow, step: sourceStep, count: rows });
        queue.writeBuffer(
          up,
          0,
          ups.map((value) => value * lora.scale),
        );
        queue.writeBuffer(tile, 0, describeTile(band, part, segments));
        dispatch(device, merge, mergeWorkgroups(band));
        queue.writeBuffer(tile, 0, describeTile(mergedTile(band), part, sums));
        dispatch(device, repack, repackWorkgroups(band));
      }
    };
  }

  destroy(): void {
    for (const buffer of Object.values(this.#buffers)) this.#target.device.destroyBuffer(buffer);
  }

  /** `count` rows of `up` or columns of `down`, as an array of [rank, count]. */
  #gather(factor: Factor, { rank }: LoraUpdate, lines: Record<"first" | "step" | "count", number>) {
    const values = this.#factors.get(factor.tensor) as Float32Array;
    const { count } = lines;
    const gathered = new Float32Array(rank * count);
    for (let line = 0; line < count; line++) {
      const first = Math.round(factor.first + (lines.first + line * lines.step) * factor.step);
      for (let term = 0; term < rank; term++)
        gathered[term * count + line] = values[first + term * factor.rankStep] as number;
    }
    return gathered;
  }

  #bind(name: string, shader: Shader, buffers: Record<string, GPUBuffer>): Promise<BoundShader> {
    const key = JSON.stringify([name, shader.constants]);
    const label = "repacked" in buffers ? "repack" : "merge";
    const bound =
      this.#bound.get(key) ?? this.#target.pipelines.bind(label, shader, new Map(Object.entries(buffers)));
    this.#bound.set(key, bound);
    return bound;
  }
}

/** The rows that are merged at once: whole workgroups of the repack, whose search looks across their rows. */
function bandRows(columns: number, { rank }: LoraUpdate): number {
  return REPACK_ROWS * Math.max(1, Math.floor(READ_BYTES / (4 * REPACK_ROWS * Math.max(columns, rank))));
}
