/** Writes checkpoint rows to their GPU buffers. Matrices are repacked and quantised on the GPU. */

import { quadsOf, roundUp } from "../../kernels/arithmetic.ts";
import {
  describeTile,
  repackShader,
  repackWorkgroups,
  type Segment,
  TILE_BYTES,
} from "../../kernels/repack/repack.ts";
import { type Device, Usage } from "../gpu/device.ts";
import type { BoundShader, Pipelines } from "../gpu/pipelines.ts";
import type { Storage, StoredType } from "../graph/storage.ts";
import { piecesOf, type WeightPiece } from "../graph/weight.ts";
import type { FileRange } from "../sources/ranges.ts";
import type { Bytes } from "../sources/source.ts";
import { readFloats } from "./floats.ts";
import { Staging } from "./staging.ts";
import type { Transfer, WeightResource } from "./upload-plan.ts";

export interface WeightTarget {
  readonly device: Device;
  readonly pipelines: Pipelines;
  bufferOf(resource: WeightResource): GPUBuffer;
}

/** A segment, and its place in the buffer of stored rows. */
export type StagedSegment = Segment & FileRange & { readonly firstByte: number };

/** Writes the matrices that have a LoRA update. */
export interface LoraWriter {
  /** Returns a function that merges and repacks a transfer. Call it once `stored` holds its segments. */
  prepare(transfer: Transfer, segments: readonly StagedSegment[], stored: GPUBuffer): Promise<() => void>;
}

type VectorResource = WeightResource & { kind: "vector" };

/** The kernel loads its input as vec4u. */
const SEGMENT_ALIGNMENT = 16;
/** A smaller transfer is not worth the round trip that mapping takes. */
const MIN_MAPPED_BYTES = 2 ** 22;

export class WeightWriter {
  readonly #target: WeightTarget;
  /** The queue runs in order, so one buffer of stored rows serves every transfer. */
  readonly #stored: GPUBuffer;
  readonly #tile: GPUBuffer;
  readonly #staging: Staging;
  readonly #merger: LoraWriter | undefined;
  readonly #repackers = new Map<string, Promise<BoundShader>>();
  readonly #vectors = new Map<string, Float32Array<ArrayBuffer>>();

  /** Starts compiling the transfers' repack pipelines, ahead of the model's own kernels. */
  constructor(transfers: readonly Transfer[], target: WeightTarget, merger?: LoraWriter) {
    const stagingBytes = transfers.reduce(
      (most, each) => Math.max(most, stage(each).bytes),
      SEGMENT_ALIGNMENT,
    );
    this.#target = target;
    this.#merger = merger;
    this.#staging = new Staging(target.device, stagingBytes);
    this.#stored = target.device.createBuffer(
      "stored rows",
      stagingBytes,
      Usage.storage | Usage.copyTarget | Usage.copySource,
    );
    this.#tile = target.device.createBuffer("tile", TILE_BYTES, Usage.uniform | Usage.copyTarget);
    for (const { resource, storage } of transfers) {
      // A failure surfaces in `write`.
      if (resource.kind === "matrix" && !storage.lora) this.#repackerFor(resource, storage).catch(() => {});
    }
  }

  /** Writes the rows of a vector that come from no tensor. */
  writeConstants(resource: VectorResource): void {
    for (const piece of piecesOf(resource.weight)) {
      if (!piece.storage) this.#writeVector(resource, piece, () => 0);
    }
  }

  /** `contents` has the bytes of each of the transfer's segments. */
  async write(transfer: Transfer, contents: readonly Bytes[]): Promise<void> {
    const { resource, storage, piece } = transfer;
    const { device } = this.#target;
    if (resource.kind === "vector") {
      const values = readFloats(contents[0] as Bytes, storage.values.type as StoredType);
      const valueAt = (row: number) => values[row * piece.sourceStep] as number;
      return device.checked(() => this.#writeVector(resource, piece, valueAt));
    }
    const { segments, bytes } = stage(transfer);
    const { queue } = device.handle;
    const merge = storage.lora && (await this.#merger?.prepare(transfer, segments, this.#stored));
    const repacker = merge ?? (await this.#repackerFor(resource, storage));
    const repack = () => {
      if (typeof repacker === "function") return repacker();
      queue.writeBuffer(this.#tile, 0, describeTile(transfer, resource.part, segments));
      dispatch(device, repacker, repackWorkgroups(transfer));
    };
    if (bytes < MIN_MAPPED_BYTES) {
      return device.checked(() => {
        for (const [index, { firstByte }] of segments.entries())
          queue.writeBuffer(this.#stored, firstByte, inWholeWords(contents[index] as Bytes));
        repack();
      });
    }
    return this.#staging.lend(bytes, (buffer) => {
      const mapped = new Uint8Array(buffer.getMappedRange(0, bytes));
      for (const [index, { firstByte }] of segments.entries())
        mapped.set(contents[index] as Bytes, firstByte);
      buffer.unmap();
      device.submit((encoder) => encoder.copyBufferToBuffer(buffer, 0, this.#stored, 0, bytes));
      repack();
    });
  }

  destroy(): void {
    this.#staging.destroy();
    this.#target.device.destroyBuffer(this.#stored);
    this.#target.device.destroyBuffer(this.#tile);
  }

  #writeVector(resource: VectorResource, piece: WeightPiece, valueAt: (row: number) => number): void {
    const values = this.#vectors.get(resource.name) ?? new Float32Array(resource.bytes / 4);
    this.#vectors.set(resource.name, values);
    // Each expert is padded to whole quads.
    const first = piece.expert * 4 * quadsOf(resource.weight.rows) + piece.targetRow;
    for (let row = 0; row < piece.rows; row++) {
      values[first + row * piece.targetStep] = valueAt(row) + (piece.addend ?? 0);
    }
    const { device, bufferOf } = this.#target;
    const length = (piece.rows - 1) * piece.targetStep + 1;
    device.handle.queue.writeBuffer(bufferOf(resource), 4 * first, values, first, length);
  }

  #repackerFor(resource: WeightResource & { kind: "matrix" }, storage: Storage): Promise<BoundShader> {
    const shader = repackShader(resource.part, storage);
    const key = JSON.stringify([resource.name, shader.constants]);
    let repacker = this.#repackers.get(key);
    if (!repacker) {
      const buffers = { tile: this.#tile, stored: this.#stored, repacked: this.#target.bufferOf(resource) };
      repacker = this.#target.pipelines.bind("repack", shader, new Map(Object.entries(buffers)));
      this.#repackers.set(key, repacker);
    }
    return repacker;
  }
}

/** Submits one dispatch by itself. */
export function dispatch(
  device: Device,
  { pipeline, bindGroup }: BoundShader,
  workgroups: [number, number],
): void {
  device.submit((encoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindGroup);
    pass.dispatchWorkgroups(...workgroups);
    pass.end();
  });
}

/** Places a transfer's segments one after another in the buffer of stored rows. */
function stage(transfer: Transfer) {
  let bytes = 0;
  const segments = transfer.segments.map((segment) => {
    const firstByte = bytes;
    bytes += roundUp(segment.end - segment.start, SEGMENT_ALIGNMENT);
    return { ...segment, firstByte };
  });
  return { segments, bytes };
}

function inWholeWords(bytes: Bytes): Bytes {
  if (bytes.length % 4 === 0) return bytes;
  const padded = new Uint8Array(roundUp(bytes.length, 4));
  padded.set(bytes);
  return padded;
}
