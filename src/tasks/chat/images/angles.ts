import type { Rope } from "../../../graph/index.ts";

/** The table of a RoPE that goes by row, laid out as `ropeAngles` does, where each pair has a position of its own. */
export function anglesByRow(
  { frequencies, magnitude }: Rope,
  rows: number,
  positionOf: (row: number, pair: number) => number,
): Float32Array<ArrayBuffer> {
  const pairs = frequencies.length;
  const table = new Float32Array(2 * pairs * rows);
  for (const [pair, frequency] of frequencies.entries()) {
    for (let row = 0; row < rows; row++) {
      const angle = Math.fround(positionOf(row, pair) * frequency);
      table[2 * pairs * row + pair] = magnitude * Math.cos(angle);
      table[2 * pairs * row + pairs + pair] = magnitude * Math.sin(angle);
    }
  }
  return table;
}
