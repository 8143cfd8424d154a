/** What positions.wgsl reads, for sequences of these lengths packed one after another. */
export function spansOf(lengths: readonly number[]): Uint32Array<ArrayBuffer> {
  const spans = new Uint32Array(4 * lengths.reduce((sum, length) => sum + length, 0));
  let start = 0;
  for (const [sequence, length] of lengths.entries()) {
    const span = [start, start + length, sequence];
    for (let token = start; token < start + length; token++) spans.set(span, 4 * token);
    start += length;
  }
  return spans;
}
