/** Random numbers that depend on their arguments alone, so that any value can be had again. */

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  const twice = Math.imul(once ^ (once >>> 15), 0x846ca68b);
  return (twice ^ (twice >>> 16)) >>> 0;
}

/** Uniform, with a mean of zero and a variance of one. */
export function noise(stream: number, index: number): number {
  return Math.sqrt(12) * (scramble(scramble(stream + 1) + index) / 2 ** 32 - 0.5);
}
