export const ceilDivide = (count: number, size: number): number => Math.ceil(count / size);
export const roundUp = (count: number, multiple: number): number => ceilDivide(count, multiple) * multiple;
export const clamp = (value: number, low: number, high: number): number =>
  Math.min(Math.max(value, low), high);

/** A quad is four neighbouring values, or four rows of a weight matrix: one vec4. Rows are padded to whole quads. */
export const quadsOf = (width: number): number => ceilDivide(width, 4);
