/** Reads weights back from the GPU with each format's CPU decoder, by the layout that layout.wgsl describes. */
import { BLOCK_INPUTS, GROUP_INPUTS, halfFromBits } from "../formats/format.ts";
import { type MatrixPart, wordsPerQuad } from "../formats/matrix.ts";

export interface DecodedRow {
  /** The checkpoint tensor that the row came from, and the index there of its first value. */
  tensor: string;
  first: number;
  values: number[];
}

export function* decodeRows(part: MatrixPart, contents: Uint32Array): Generator<DecodedRow> {
  const { weight, format } = part;
  const blocks = weight.columns / BLOCK_INPUTS;
  for (const { tensor, sourceRow, rows, expert, targetRow, targetStep } of weight.pieces) {
    if (expert < part.firstExpert || expert >= part.firstExpert + part.experts) continue;
    for (let index = 0; index < rows; index++) {
      const row = targetRow + index * targetStep - 4 * part.firstQuad;
      if (row < 0 || row >= 4 * part.quads) continue;
      const quad = (expert - part.firstExpert) * part.quads + Math.floor(row / 4);
      const wordAt = (word) => contents[4 * (quad * wordsPerQuad(weight.columns, format) + word) + (row % 4)];

      const decoded = { tensor, first: (sourceRow + index) * weight.columns, values: [] };
      for (let block = 0; block < blocks; block++) {
        const words = Uint32Array.from({ length: format.words }, (_, plane) =>
          wordAt(plane * blocks + block),
        );
        const affine = wordAt(format.words * blocks + Math.floor((block * BLOCK_INPUTS) / GROUP_INPUTS));
        const step = format.levels ? halfFromBits(affine & 0xffff) / format.levels : 0;
        for (let input = 0; input < BLOCK_INPUTS; input++) {
          const code = format.decode(words, input);
          decoded.values.push(format.levels ? code * step + halfFromBits(affine >>> 16) : code);
        }
      }
      yield decoded;
    }
  }
}
