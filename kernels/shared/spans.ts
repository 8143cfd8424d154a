/** For sequences of these lengths, packed one after another: each one's first token, and the token after its last. */
export function sequencesOf(lengths: readonly number[]): Uint32Array<ArrayBuffer> {
  let end = 0;
  return Uint32Array.from(
    lengths.flatMap((length) => {
      end += length;
      return [end - length, end];
    }),
  );
}

/** The pairs of `sequencesOf`, repeated for each token, as positions.wgsl reads them. */
export function spansOf(lengths: readonly number[]): Uint32Array<ArrayBuffer> {
  const sequences = sequencesOf(lengths);
  const spans = new BigUint64Array(sequences.at(-1) ?? 0);
  for (const [index, pair] of new BigUint64Array(sequences.buffer).entries())
    spans.fill(pair, sequences[2 * index], sequences[2 * index + 1]);
  return new Uint32Array(spans.buffer);
}
