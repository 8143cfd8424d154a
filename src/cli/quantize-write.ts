/**
 * Writes planned tensors as one safetensors file. Each matrix goes through the loader to the GPU, which
 * quantises it, and is then read back and returned to row-major order. One buffer is held at a time.
 */
import { type FileHandle, open } from "node:fs/promises";
import { roundUp } from "../../kernels/arithmetic.ts";
import { formatOf } from "../../kernels/formats/choose.ts";
import { BLOCK_INPUTS, GROUP_INPUTS, wordsPerQuad } from "../../kernels/formats/format.ts";
import { type MatrixPart, partsOf } from "../../kernels/formats/matrix.ts";
import { matrix } from "../../kernels/resources.ts";
import { halfFromBits } from "../checkpoint/floats.ts";
import type { Checkpoint, StoredTensor } from "../checkpoint/types.ts";
import { uploadWeights } from "../checkpoint/upload.ts";
import { type Device, Usage } from "../gpu/device.ts";
import { Pipelines } from "../gpu/pipelines.ts";
import { Readback } from "../gpu/readback.ts";
import { STORED_BITS, type StoredType } from "../graph/storage.ts";
import type { Weight } from "../graph/weight.ts";
import { LENGTH_BYTES } from "../sources/safetensors-layout.ts";
import type { Source } from "../sources/source.ts";
import type { CopiedTensor } from "./quantize-encoder.ts";
import type { PlannedTensor } from "./quantize-plan.ts";

export interface QuantizeOptions {
  readonly bits: 4 | 8;
  readonly overwrite?: boolean;
  readonly signal?: AbortSignal;
  /** In bytes of the new checkpoint. */
  onProgress?(writtenBytes: number, totalBytes: number): void;
}

export interface WriteOptions extends QuantizeOptions {
  readonly device: Device;
  readonly source: Source;
  readonly checkpoint: Checkpoint;
}

/** Returns the file's size in bytes. */
export async function writeCheckpoint(
  path: string,
  planned: readonly (PlannedTensor | CopiedTensor)[],
  options: WriteOptions,
): Promise<number> {
  const { device, source, checkpoint, signal, onProgress } = options;
  const quantization = options.bits === 4 ? "q4" : "q8";
  const header: Record<string, unknown> = { __metadata__: { format: "mlx" } };
  let dataBytes = 0;
  /** Adds a tensor to the header, and returns a cursor into its bytes. */
  function reserveBytes(
    name: string,
    { dtype, shape }: Pick<StoredTensor, "dtype" | "shape">,
    bytes: number,
  ) {
    const offset = dataBytes;
    dataBytes += bytes;
    header[name] = { dtype, shape, data_offsets: [offset, dataBytes] };
    return { offset };
  }
  function reserve(name: string, dtype: StoredType | "U32", shape: readonly number[]) {
    const bytes = shape.reduce(
      (product, size) => product * size,
      dtype === "U32" ? 4 : STORED_BITS[dtype] / 8,
    );
    return reserveBytes(name, { dtype, shape }, bytes);
  }
  const jobs = planned.map((tensor) => {
    if ("stored" in tensor) {
      const { name, stored } = tensor;
      return { weight: stored, cursors: [reserveBytes(name, stored, stored.end - stored.start)] };
    }
    const { name, shape, weight } = tensor;
    const stored = formatOf(weight, "none").name.toUpperCase() as StoredType;
    if (weight.columns === 1 || !formatOf(weight, quantization).groups) {
      return { weight, cursors: [reserve(name, stored, shape)] };
    }
    // MLX computes in the widest type that it meets, so a BF16 model needs BF16 scales.
    const scaleType = weight.pieces.some(({ storage }) => storage?.values.type === "BF16") ? "BF16" : "F16";
    const rowsOf = (length: number) => [...shape.slice(0, -1), length];
    const groups = rowsOf(weight.columns / GROUP_INPUTS);
    return {
      weight: { ...weight, hints: { ...weight.hints, bf16Scales: scaleType === "BF16" } },
      cursors: [
        reserve(name, "U32", rowsOf((weight.columns * options.bits) / 32)),
        ...["scales", "biases"].map((kind) => reserve(name.replace(/weight$/, kind), scaleType, groups)),
      ],
    };
  });

  const text = Buffer.from(JSON.stringify(header));
  const head = Buffer.alloc(LENGTH_BYTES + roundUp(text.length, LENGTH_BYTES), " ");
  head.writeBigUInt64LE(BigInt(head.length - LENGTH_BYTES));
  text.copy(head, LENGTH_BYTES);

  const pipelines = new Pipelines(device);
  async function* contentsOf(weight: Weight | StoredTensor): AsyncGenerator<ArrayBufferView[]> {
    if ("file" in weight) return yield [await source.readRange(weight.file, weight.start, weight.end)];
    if (weight.columns === 1) return yield [await readVector(weight, options)];
    for (const part of partsOf(weight, { quantization, capabilities: device.capabilities })) {
      const buffer = await device.checked(() =>
        device.createBuffer(part.name, part.bytes, Usage.storage | Usage.copySource),
      );
      const bufferOf = () => buffer;
      await uploadWeights([matrix(part)], { device, source, checkpoint, signal, pipelines, bufferOf });
      const readback = await device.checked(() => new Readback(device, buffer));
      const words = new Uint32Array(await readback.read());
      readback.destroy();
      device.destroyBuffer(buffer);
      yield inRows(part, words);
    }
  }

  const file = await open(path, "wx");
  try {
    await writeAt(file, head, 0);
    let writtenBytes = 0;
    for (const { weight, cursors } of jobs) {
      signal?.throwIfAborted();
      for await (const contents of contentsOf(weight)) {
        for (const [index, cursor] of cursors.entries()) {
          const bytes = contents[index] as ArrayBufferView;
          await writeAt(file, bytes, head.length + cursor.offset);
          cursor.offset += bytes.byteLength;
          writtenBytes += bytes.byteLength;
        }
        onProgress?.(writtenBytes, dataBytes);
      }
    }
    await file.sync();
  } finally {
    await file.close();
  }
  return head.length + dataBytes;
}

/** A write may stop short, as it does before a full disk gives its error. */
async function writeAt(file: FileHandle, view: ArrayBufferView, position: number): Promise<void> {
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  for (let done = 0; done < bytes.length; ) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}

/** Reads a vector in its stored type, bit for bit. */
async function readVector({ experts, rows, pieces }: Weight, { source, checkpoint }: WriteOptions) {
  // A vector comes from one tensor, and is all of it or every other row.
  const { tensor = "", bits = 0 } = pieces[0]?.storage?.values ?? {};
  const { file, start, end } = checkpoint.get(tensor) as StoredTensor;
  const Elements = bits === 32 ? Uint32Array : Uint16Array;
  const stored = new Elements(Uint8Array.from(await source.readRange(file, start, end)).buffer);
  const vector = new Elements(experts * rows);
  for (const { expert, rows: count, sourceRow, sourceStep, targetRow, targetStep } of pieces) {
    for (let row = 0; row < count; row++) {
      vector[expert * rows + targetRow + row * targetStep] = stored[sourceRow + row * sourceStep] ?? 0;
    }
  }
  return vector;
}

/** From the layout of kernels/formats/layout.wgsl to rows of values or codes, and of scales and of biases. */
function inRows(part: MatrixPart, tiled: Uint32Array): [Uint32Array, Uint16Array, Uint16Array] {
  const { weight, format, experts, quads } = part;
  const blocks = weight.columns / BLOCK_INPUTS;
  const groups = format.groups ? weight.columns / GROUP_INPUTS : 0;
  const expertRows = Math.min(4 * quads, weight.rows - 4 * part.firstQuad);
  const words = new Uint32Array(experts * expertRows * blocks * format.words);
  const scales = new Uint16Array(experts * expertRows * groups);
  const biases = new Uint16Array(scales.length);
  const encode = weight.hints?.bf16Scales ? bf16Bits : f16Bits;
  const hasNibbles = format.name === "q4";

  for (let row = 0; row < experts * expertRows; row++) {
    const inExpert = row % expertRows;
    const quad = Math.floor(row / expertRows) * quads + (inExpert >> 2);
    const first = 4 * quad * wordsPerQuad(weight.columns, format) + (inExpert & 3);
    for (let plane = 0; plane < format.words; plane++) {
      for (let block = 0; block < blocks; block++) {
        const word = tiled[first + 4 * (plane * blocks + block)] ?? 0;
        words[(row * blocks + block) * format.words + plane] = hasNibbles ? inOrder(word) : word;
      }
    }
    for (let group = 0; group < groups; group++) {
      const word = tiled[first + 4 * (format.words * blocks + group)] ?? 0;
      scales[row * groups + group] = encode(halfFromBits(word & 0xffff) / (format.levels ?? 1));
      biases[row * groups + group] = encode(halfFromBits(word >>> 16));
    }
  }
  return [words, scales, biases];
}

/** Reorders nibbles from inputs 0, 4, 1, 5, 2, 6, 3, 7 to 0..7: swaps each half's middle nibbles, then middle bytes. */
function inOrder(word: number): number {
  const paired = (word & 0xf00ff00f) | ((word & 0x00f000f0) << 4) | ((word >>> 4) & 0x00f000f0);
  return (paired & 0xff0000ff) | ((paired & 0x0000ff00) << 8) | ((paired >>> 8) & 0x0000ff00);
}

const FLOAT = new DataView(new ArrayBuffer(4));

/** The BF16 bits of a value, truncated, which is exact for the scales that are written as BF16. */
function bf16Bits(value: number): number {
  FLOAT.setFloat32(0, value);
  return FLOAT.getUint16(0);
}

function f16Bits(value: number): number {
  const exponent = Math.max(((bf16Bits(value) >> 7) & 255) - 127, -14);
  return (
    (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + Math.round(Math.abs(value) * 2 ** (10 - exponent))
  );
}
