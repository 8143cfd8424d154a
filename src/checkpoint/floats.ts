/** Decodes a checkpoint's floats on the CPU, for vectors. Matrices are converted on the GPU. */
import type { StoredType } from "../graph/storage.ts";
import type { Bytes } from "../sources/source.ts";

export function halfFromBits(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const finite = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  return (bits & 0x8000 ? -1 : 1) * (exponent === 31 ? Infinity : finite);
}

export function readFloats(bytes: Bytes, type: StoredType): Float32Array {
  // A copy, since a tensor may start at any byte.
  const { buffer } = new Uint8Array(bytes);
  if (type === "F32") return new Float32Array(buffer);
  const halves = new Uint16Array(buffer);
  if (type === "F16") return Float32Array.from(halves, halfFromBits);
  return new Float32Array(Uint32Array.from(halves, (bits) => bits << 16).buffer);
}
