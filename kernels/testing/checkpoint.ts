/** A checkpoint of random tensors in memory, a file each, for the real loader to read. */
import { Scope } from "../../src/graph/scope.ts";
import type { StoredType, Weight } from "../../src/graph/weight.ts";
import type { StoredTensor } from "../../src/loader/source.ts";
import { noise } from "./random.ts";

export interface WeightOptions {
  type?: StoredType;
  /** In place of random values, by the index in the whole tensor. */
  valueAt?(index: number): number;
}

export class RandomCheckpoint {
  readonly tensors = new Map<string, StoredTensor>();
  /** What each tensor holds, after rounding to its type. */
  readonly values = new Map<string, Float32Array>();
  readonly #files = new Map<string, Uint8Array<ArrayBuffer>>();

  /** A vector near one, or matrices that keep the size of their input. */
  weight = (shape: number[], { type = "BF16", valueAt }: WeightOptions = {}): Weight => {
    const stream = this.tensors.size;
    const name = `w${stream}`;
    const [mean, spread] = shape.length === 1 ? [1, 0.3] : [0, shape.at(-1) ** -0.5];
    const values = new Float32Array(shape.reduce((product, size) => product * size));
    for (let index = 0; index < values.length; index++) {
      values[index] = valueAt ? valueAt(index) : mean + spread * noise(stream, index);
    }
    const bytes = new Uint8Array(ROUND_AND_STORE[type](values).buffer);
    this.values.set(name, values);
    this.#files.set(name, bytes);
    this.tensors.set(name, { file: name, dtype: type, shape, start: 0, end: bytes.length });
    return new Scope(this.tensors).tensor(name, shape);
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
