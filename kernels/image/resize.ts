/** Pillow's resize, to the byte: one separable filter, in two passes that each round to bytes. */
import type { PixelSettings } from "../../models/blocks/vision.ts";
import source from "./resize.wgsl?raw";

/** A workgroup takes a square of this many pixels a side. */
export const RESIZE_SIDE = 16;
/** Eight bits of a sum hold the byte, and two its overshoot. */
const PRECISION_BITS = 22;

export const RESIZE = { fragments: [source], constants: { SIDE: RESIZE_SIDE, PRECISION_BITS } };

const sinc = (x: number) => (x === 0 ? 1 : Math.sin(x * Math.PI) / (x * Math.PI));

/** Each gives the weight at a distance within its radius. The cubic is Keys's, with a = -0.5. */
const FILTERS = {
  bilinear: { radius: 1, weightAt: (x: number) => 1 - x },
  bicubic: {
    radius: 2,
    weightAt: (x: number) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4)),
  },
  lanczos: { radius: 3, weightAt: (x: number) => sinc(x) * sinc(x / 3) },
};

/** `taps` of resize.wgsl, for a line of `inputs` pixels. A filter that shrinks is widened, which antialiases. */
export function resizeTaps(filter: PixelSettings["filter"], inputs: number, outputs: number) {
  const { radius, weightAt } = FILTERS[filter];
  const scale = inputs / outputs;
  const widening = Math.max(scale, 1);
  const reach = radius * widening;
  const stride = 2 * Math.ceil(reach) + 3;
  const taps = new Int32Array(outputs * stride);
  const weights = new Float64Array(stride);
  for (let output = 0; output < outputs; output++) {
    const centre = (output + 0.5) * scale;
    const first = Math.max(Math.trunc(centre - reach + 0.5), 0);
    const count = Math.min(Math.trunc(centre + reach + 0.5), inputs) - first;
    let total = 0;
    for (let tap = 0; tap < count; tap++) {
      const distance = Math.abs((first + tap - centre + 0.5) * (1 / widening));
      const weight = distance < radius ? weightAt(distance) : 0;
      weights[tap] = weight;
      total += weight;
    }
    const entry = output * stride;
    taps[entry] = first;
    taps[entry + 1] = count;
    for (let tap = 0; tap < count; tap++) {
      const weight = ((weights[tap] as number) / total) * 2 ** PRECISION_BITS;
      // The array truncates, so this rounds halves away from zero.
      taps[entry + 2 + tap] = weight + (weight < 0 ? -0.5 : 0.5);
    }
  }
  return { taps, stride };
}
