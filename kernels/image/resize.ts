/** Pillow's resize, to the byte: one separable filter, in two passes that each round to bytes. */
import type { PixelSettings, Size } from "../../models/blocks/vision.ts";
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
function resizeTaps(filter: PixelSettings["filter"], inputs: number, outputs: number) {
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

export interface ResizePass extends ReturnType<typeof resizeTaps> {
  readonly from: Size;
  readonly to: Size;
  readonly isVertical: boolean;
}

/** The order shows in the rounding. Pillow 13 goes across first, unless the height shrinks by over twice as much as the width. */
export function resizePasses(filter: PixelSettings["filter"], from: Size, to: Size): ResizePass[] {
  const isDownFirst = from.height - to.height > Math.max(0, 2 * (from.width - to.width));
  const between = { width: (isDownFirst ? from : to).width, height: (isDownFirst ? to : from).height };
  const passes = [
    { from, to: between, isVertical: isDownFirst },
    { from: between, to, isVertical: !isDownFirst },
  ];
  const sideOf = (size: Size, isVertical: boolean) => (isVertical ? size.height : size.width);
  const changing = passes.filter(
    ({ from, to, isVertical }) => sideOf(from, isVertical) !== sideOf(to, isVertical),
  );
  // An image that keeps its size still takes a pass, which copies it.
  return (changing.length > 0 ? changing : passes.slice(0, 1)).map((pass) => ({
    ...pass,
    ...resizeTaps(filter, sideOf(pass.from, pass.isVertical), sideOf(pass.to, pass.isVertical)),
  }));
}

/** The rows of its input that a pass reads for some rows of its output. */
export function inputRowsOf(
  { taps, stride, isVertical }: ResizePass,
  first: number,
  end: number,
): [number, number] {
  const last = (end - 1) * stride;
  return isVertical
    ? [taps[first * stride] as number, (taps[last] as number) + (taps[last + 1] as number)]
    : [first, end];
}
