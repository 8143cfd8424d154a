export const ceilDivide = (count: number, size: number): number => Math.ceil(count / size);
export const roundUp = (count: number, multiple: number): number => ceilDivide(count, multiple) * multiple;
export const clamp = (value: number, low: number, high: number): number =>
  Math.min(Math.max(value, low), high);

/** Rows are padded to whole vec4s. */
export const quadsOf = (width: number): number => ceilDivide(width, 4);
