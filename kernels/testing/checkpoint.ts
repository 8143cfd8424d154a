/** A checkpoint of random tensors in memory, a file each, for the real loader to read. */
import { Scope } from "../../src/graph/scope.ts";
import type { StoredType } from "../../src/graph/storage.ts";
import type { Weight } from "../../src/graph/weight.ts";
import type { StoredTensor } from "../../src/loader/source.ts";
import { noise } from "./random.ts";

export interface WeightOptions {
  type?: StoredType;
  /** In place of random values, by the index in the whole tensor. */
  valueAt?(index: number): number;
  /** The file holds each matrix with its rows and columns swapped. */
  transposed?: boolean;
  /** The shape is [experts, rows], of a vector for each expert. */
  vectors?: boolean;
}

export class RandomCheckpoint {
  readonly tensors = new Map<string, StoredTensor>();
  /** What each tensor holds, after rounding to its type. */
  readonly values = new Map<string, Float32Array>();
  readonly #files = new Map<string, Uint8Array<ArrayBuffer>>();

  /** A vector near one, or matrices that keep the size of their input. */
  weight = (shape: number[], options: WeightOptions = {}): Weight => {
    const { type = "BF16", valueAt, transposed, vectors } = options;
    const stream = this.tensors.size;
    const name = `w${stream}`;
    const [mean, spread] = shape.length === 1 || vectors ? [1, 0.3] : [0, shape.at(-1) ** -0.5];
    const values = new Float32Array(shape.reduce((product, size) => product * size));
    for (let index = 0; index < values.length; index++) {
      values[index] = valueAt ? valueAt(index) : mean + spread * noise(stream, index);
    }
    const stored = ROUND_AND_STORE[type](values);
    const [rows, columns] = shape.slice(-2);
    const swapped = (_, index) => {
      const inMatrix = index % (rows * columns);
      return stored[index - inMatrix + (inMatrix % rows) * columns + Math.floor(inMatrix / rows)];
    };
    const bytes = new Uint8Array((transposed ? stored.map(swapped) : stored).buffer);
    const storedShape = transposed ? [...shape.slice(0, -2), columns, rows] : shape;
    this.values.set(name, values);
    this.#files.set(name, bytes);
    this.tensors.set(name, { file: name, dtype: type, shape: storedShape, start: 0, end: bytes.length });
    const scope = new Scope(this.tensors);
    return vectors ? scope.vectors(name, shape[0], shape[1]) : scope.tensor(name, shape, { transposed });
  };

  readRange = async (file: string, start: number, end: number) => this.#files.get(file).slice(start, end);
}

/** Each rounds the values in place, towards zero, and gives them as a file holds them. */
const ROUND_AND_STORE = {
  F32: (values) => values.slice(),
  BF16(values) {
    const bits = new Uint32Array(values.buffer);
    const stored = new Uint16Array(bits.length);
    for (let index = 0; index < bits.length; index++) {
      stored[index] = bits[index] >>> 16;
      bits[index] &= 0xffff0000;
    }
    return stored;
  },
  F16: (values) =>
    Uint16Array.from(values, (value, index) => {
      const exponent = Math.max(Math.floor(Math.log2(Math.abs(value))), -14);
      const units = Math.trunc(value * 2 ** (10 - exponent));
      values[index] = units * 2 ** (exponent - 10);
      return (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + Math.abs(units);
    }),
};
