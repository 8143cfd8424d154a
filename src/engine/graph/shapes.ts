/**
 * Converts between plain tensors and the GPU's rows, which are padded to whole vec4s. All tensors of a graph
 * have the same rows, so an input's leading dimensions are broadcast as it is copied.
 */
import { quadsOf } from "../../../kernels/arithmetic.ts";
import { requireValid } from "../../graph/checks.ts";

type Shape = readonly number[];

export const sizeOf = (shape: Shape): number => shape.reduce((product, size) => product * size, 1);

/** The leading dimensions, broadcast by PyTorch's rule. */
export function commonRows(shapes: readonly Shape[]): number[] {
  const rank = Math.max(...shapes.map(({ length }) => length)) - 1;
  return Array.from({ length: rank }, (_, axis) => {
    const sizes = shapes.map((shape) => shape.at(axis - rank - 1) ?? 1);
    const largest = Math.max(...sizes);
    requireValid(
      sizes.every((size) => size === 1 || size === largest),
      `The inputs' shapes cannot be broadcast together: ${shapes.map((shape) => `[${shape.join(", ")}]`).join(", ")}.`,
    );
    return largest;
  });
}

export function toRows(data: ArrayLike<number>, shape: Shape, rows: Shape): Float32Array<ArrayBuffer> {
  const width = shape.at(-1) as number;
  const stride = 4 * quadsOf(width);
  const values = data instanceof Float32Array ? data : Float32Array.from(data);
  const padded = new Float32Array(sizeOf(rows) * stride);
  for (let row = 0; row * stride < padded.length; row++) {
    let [rest, first, step] = [row, 0, width];
    for (let back = 1; back < shape.length; back++) {
      const [size, ownSize] = [rows.at(-back) as number, shape.at(-back - 1) as number];
      first += (rest % ownSize) * step;
      rest = Math.floor(rest / size);
      step *= ownSize;
    }
    padded.set(values.subarray(first, first + width), row * stride);
  }
  return padded;
}

export function fromRows(padded: Float32Array, shape: Shape): Float32Array {
  const width = shape.at(-1) as number;
  const stride = 4 * quadsOf(width);
  const data = new Float32Array(sizeOf(shape));
  for (let row = 0; row * width < data.length; row++)
    data.set(padded.subarray(row * stride, row * stride + width), row * width);
  return data;
}
