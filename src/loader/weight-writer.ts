/** Writes checkpoint rows to their GPU buffers. Matrices are repacked and quantised on the GPU. */
import { STORED_FORMATS } from "../../kernels/formats/matrix.ts";
import { roundUp } from "../../kernels/launch.ts";
import { repackShader, repackWorkgroups } from "../../kernels/repack/repack.ts";
import { quadsOf } from "../../kernels/resources.ts";
import { type Device, Usage } from "../gpu/device.ts";
import type { BoundShader, Pipelines } from "../gpu/pipelines.ts";
import type { Weight, WeightPiece } from "../graph/weight.ts";
import type { Transfer, WeightResource } from "./upload-plan.ts";

export interface WeightTarget {
  readonly device: Device;
  readonly pipelines: Pipelines;
  bufferOf(resource: WeightResource): GPUBuffer;
}

type MatrixResource = WeightResource & { kind: "matrix" };

export class WeightWriter {
  readonly #target: WeightTarget;
  /** The queue runs in order, so one staging buffer serves every transfer. */
  readonly #stored: GPUBuffer;
  readonly #rows: GPUBuffer;
  readonly #repackers = new Map<string, Promise<BoundShader>>();
  readonly #vectors = new Map<string, Float32Array<ArrayBuffer>>();

  /** Starts compiling what the transfers need, ahead of the model's own kernels. */
  constructor(transfers: readonly Transfer[], target: WeightTarget) {
    const stagingBytes = transfers.reduce((most, { start, end }) => Math.max(most, end - start), 1);
    this.#target = target;
    this.#stored = target.device.createBuffer(
      "stored rows",
      roundUp(stagingBytes, 16),
      Usage.storage | Usage.copyTarget,
    );
    this.#rows = target.device.createBuffer("row range", 16, Usage.uniform | Usage.copyTarget);
    for (const { resource, piece } of transfers) {
      // A failure surfaces in `write`.
      if (resource.kind === "matrix") this.#repackerFor(resource, piece).catch(() => {});
    }
  }

  async write({ resource, piece }: Transfer, bytes: Uint8Array<ArrayBuffer>): Promise<void> {
    const { device, bufferOf } = this.#target;
    const { queue } = device.handle;
    if (resource.kind === "vector") {
      const values = this.#vectors.get(resource.name) ?? new Float32Array(resource.bytes / 4);
      this.#vectors.set(resource.name, values);
      fillVector(values, resource.weight, piece, bytes);
      return device.checked(() => queue.writeBuffer(bufferOf(resource), 0, values));
    }
    const { part } = resource;
    const row = firstRow(part.weight, piece) - 4 * (part.firstExpert * part.quads + part.firstQuad);
    const { pipeline, bindGroup } = await this.#repackerFor(resource, piece);
    return device.checked(() => {
      queue.writeBuffer(this.#stored, 0, bytes);
      queue.writeBuffer(this.#rows, 0, Uint32Array.of(piece.rows, row, piece.targetStep));
      device.submit((encoder) => {
        const pass = encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindGroup);
        pass.dispatchWorkgroups(repackWorkgroups(part, piece.rows));
        pass.end();
      });
    });
  }

  destroy(): void {
    this.#target.device.destroyBuffer(this.#stored);
    this.#target.device.destroyBuffer(this.#rows);
  }

  #repackerFor(resource: MatrixResource, { type }: WeightPiece): Promise<BoundShader> {
    const key = `${type} ${resource.name}`;
    let repacker = this.#repackers.get(key);
    if (!repacker) {
      const buffers = { rows: this.#rows, stored: this.#stored, packed: this.#target.bufferOf(resource) };
      repacker = this.#target.pipelines.bind(
        "repack",
        repackShader(resource.part, type),
        new Map(Object.entries(buffers)),
      );
      this.#repackers.set(key, repacker);
    }
    return repacker;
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
