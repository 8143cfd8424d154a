/** Reverses the converter's changes to single tensors. Each only changes a recipe, so codes are never touched. */
import {
  concatenateRows,
  everyOtherRow,
  filled,
  interleaveRows,
  sliceRows,
  type Weight,
  type Weights,
} from "../../graph/weight.ts";
import type { GgufFile } from "./file.ts";
import type { Undo } from "./translation.ts";

/** Stands in for log(0), which is not finite. exp() of anything less is zero in float32. */
const LEAST_LOGARITHM = -104;

const change =
  (changed: (weight: Weight) => Weight): Undo =>
  (entry) => ({ ...entry, recipe: (extent) => changed(entry.recipe(extent)) });

const reshape =
  (shapeOf: (shape: readonly number[]) => number[]): Undo =>
  (entry) => ({ ...entry, shape: shapeOf(entry.shape) });

const times = <Item>(length: number, itemOf: (index: number) => Item) =>
  Array.from({ length }, (_, index) => itemOf(index));

/** Concatenates the parts under a short name, since the default name would list them all. */
const reordered = ({ name }: Pick<Weight, "name">, parts: readonly Weight[]): Weight => ({
  ...concatenateRows(parts as Weights),
  name: `${name}, reordered`,
});

/** For a norm that transformers stores as `gain - 1`. The -1 goes in the pieces, as the model sets the weight's addend. */
export const minusOne = change((weight) => ({
  ...weight,
  pieces: weight.pieces.map((piece) => ({ ...piece, addend: -1 })),
}));

/** GGUF stores the two elements that RoPE rotates together as neighbours. transformers has them half a head apart. */
export const pairsToHalves = (headSize: number) =>
  change((weight) => {
    const heads = times(weight.rows / headSize, (head) => sliceRows(weight, head * headSize, headSize));
    return reordered(
      weight,
      heads.flatMap((head) => [everyOtherRow(head, 0), everyOtherRow(head, 1)]),
    );
  });

/** From gate above up, to the alternating rows of gpt-oss. */
export const alternateHalves = change((weight) => {
  const half = weight.rows / 2;
  return interleaveRows(sliceRows(weight, 0, half), sliceRows(weight, half, half));
});

export const asMatrix = reshape((shape) => (shape.length === 1 ? [1, ...shape] : [...shape]));
export const asVector = reshape((shape) => [shape.reduce((product, size) => product * size, 1)]);
/** From [channels, taps] to PyTorch's [channels, 1, taps]. A bias stays as it is. */
export const asConvolution = reshape((shape) => (shape.length === 2 ? shape.toSpliced(1, 0, 1) : [...shape]));

/** GGUF stores `-exp(A_log)`. A recipe cannot take a logarithm, so the vector is made of constants. */
export const logOfNegative =
  (file: GgufFile): Undo =>
  (entry, name) => ({
    ...entry,
    recipe() {
      const rates = file.values.get(name) ?? [];
      if (!rates.every((rate) => rate <= 0 && rate > -Infinity))
        throw file.invalidTensor(name, "must hold negative decay rates");
      const rows = rates.map((rate) => filled(1, Math.max(Math.log(-rate), LEAST_LOGARITHM)));
      return reordered({ name }, rows);
    },
  });

/** transformers keeps the value heads that share a key head together. GGUF takes one from each group in turn. */
interface ValueHeads {
  readonly groups: number;
  readonly headsPerGroup: number;
}

/** For a tensor whose last rows belong to the value heads, `headRows` to each. */
export const groupValueRows = ({ groups, headsPerGroup }: ValueHeads, headRows: number) =>
  change((weight) => {
    if (groups === 1 || headsPerGroup === 1) return weight;
    const first = weight.rows - groups * headsPerGroup * headRows;
    const heads = times(groups, (group) =>
      times(headsPerGroup, (head) => sliceRows(weight, first + (head * groups + group) * headRows, headRows)),
    );
    return reordered(weight, [sliceRows(weight, 0, first), ...heads.flat()]);
  });

/** For the matrix that reads the value heads. */
export const groupValueColumns = ({ groups, headsPerGroup }: ValueHeads) =>
  change((weight) => {
    if (groups === 1 || headsPerGroup === 1) return weight;
    const swappedColumns = { outer: groups, inner: headsPerGroup };
    const pieces = weight.pieces.map((piece) => ({
      ...piece,
      storage: piece.storage && { ...piece.storage, swappedColumns },
    }));
    return { ...weight, pieces };
  });
