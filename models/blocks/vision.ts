/**
 * The interface of a family's image encoder. An image is cut into views, such as tiles, and a view into square
 * patches. The encoder takes a view's patches block by block, and makes a token of each block.
 */

import { type Fields, rule } from "../../src/fields.ts";
import type { Graph, Rope, Scope, Tensor } from "../../src/graph/index.ts";

/** The longest side that a processor's file may ask for. */
export const MAX_SIDE = 8192;

export interface VisionFiles {
  config: Fields;
  /** The image processor's settings. */
  processor: Fields;
  root: Scope;
  /** Of the text model. */
  contextLength: number;
  hiddenSize: number;
}

export interface Size {
  readonly width: number;
  readonly height: number;
}

/** A rectangle of the image after it was resized to each of `sizes` in turn. */
export interface View extends Size {
  readonly sizes: readonly Size[];
  readonly left: number;
  readonly top: number;
}

export interface Layout {
  readonly views: readonly View[];
  /** Replaces the template's placeholder. It has a placeholder for each view. */
  readonly markup: string;
}

/** A patch's place among the `width` by `height` patches of its view. */
export interface Place extends Size {
  readonly x: number;
  readonly y: number;
}

/** The order of a patch's values, which is that of its weights: [channel][frame][y][x], or with the channel last. */
export interface PatchOrder {
  readonly frames: number;
  readonly isChannelLast: boolean;
}

/** The encoder's inputs, each with a row for every patch. */
export interface Patches {
  /** The normalised pixels, padded with zeros to a multiple of eight. */
  pixels(order: PatchOrder): Tensor;
  each(value: (place: Place) => number): Tensor;
  /** Two-dimensional RoPE, in which each pair of a head turns with the patch's x or y. */
  rope(pairs: readonly { axis: "x" | "y"; frequency: number }[]): Rope;
}

export interface PixelSettings {
  readonly filter: "lanczos" | "bilinear" | "bicubic";
  /** By channel, a byte becomes `byte * scale + offset`. */
  readonly scales: readonly number[];
  readonly offsets: readonly number[];
}

export interface Vision extends PixelSettings {
  /** In pixels. */
  readonly patchSize: number;
  /** The patches along the side of a token's block. */
  readonly blockSize: number;
  /** The most tokens of one view. */
  readonly maxTokens: number;
  /** The control token with which the chat template marks an image. */
  readonly placeholder: string;
  /** All that the template writes for an image, if that is more. */
  readonly inline?: string;
  /** Whether the placeholder stays, with the view's tokens after it. Otherwise they replace it. */
  readonly keepsPlaceholder?: boolean;
  /** The id of an image's tokens in the prompt, and the id that the text model's tables get for them. */
  readonly tokenId: number;
  readonly embeddedId?: number;
  layOut(image: Size, options: { isLowDetail: boolean }): Layout;
  encode(g: Graph, patches: Patches): Tensor[];
  /**
   * Takes the results of `encode` with a block's patches side by side in a row. The first result replaces the tokens'
   * embeddings. Any others are added to the output of the text model's first layers, one each (DeepStack).
   */
  project(g: Graph, blocks: readonly Tensor[]): Tensor[];
  /** Whether a text layer with this sliding window lets an image's tokens attend to all of that image. */
  seesWholeImages?(window: number | undefined): boolean;
  /** M-RoPE: the axis by which the text model rotates this pair of a head. */
  ropeAxisOf?(pair: number): "time" | "y" | "x";
}

export const wholeView = (...sizes: [...Size[], Size]): View => ({
  ...(sizes.at(-1) as Size),
  sizes,
  left: 0,
  top: 0,
});

/** By Pillow's numbers. */
const FILTERS = { 1: "lanczos", 2: "bilinear", 3: "bicubic" } as const;
const aFilter = rule<keyof typeof FILTERS>(
  "1 (Lanczos), 2 (bilinear) or 3 (bicubic)",
  (value) => typeof value === "number" && value in FILTERS,
);
const someChannels = rule<number | number[]>(
  "a number, or one for each of the three channels",
  (value) => [1, 3].includes([value].flat().length) && [value].flat().every(Number.isFinite),
);

const PROCESSOR_DEFAULTS = {
  do_resize: true,
  do_rescale: true,
  rescale_factor: 1 / 255,
  do_normalize: true,
  image_mean: [0.5],
  image_std: [0.5],
};

/** Reads the keys that all of transformers' image processors have. */
export function readPixelSettings(given: Fields): PixelSettings {
  const processor = given.withDefaults(PROCESSOR_DEFAULTS);
  if (!processor.flag("do_resize")) throw processor.unsupported("do_resize", "every image is resized");
  const channelsOf = (key: string, neutral: number) => {
    const values = processor.flag("do_normalize") ? [processor.required(key, someChannels)].flat() : [];
    return [0, 1, 2].map((channel) => values[channel] ?? values[0] ?? neutral);
  };
  const [means, deviations] = [channelsOf("image_mean", 0), channelsOf("image_std", 1)];
  if (deviations.includes(0)) throw processor.invalid("image_std", "other than zero");
  const factor = processor.flag("do_rescale") ? processor.positive("rescale_factor") : 1;
  return {
    filter: FILTERS[processor.required("resample", aFilter)],
    scales: deviations.map((deviation) => factor / deviation),
    offsets: deviations.map((deviation, channel) => -(means[channel] ?? 0) / deviation),
  };
}

/** Refuses a processor's setting that differs from the encoder's own. */
export function requireSame(processor: Fields, key: string, value: number): void {
  if (processor.has(key) && !processor.is(key, value))
    throw processor.invalid(key, `${value}, as config.json has it`);
}

/** The first of these scopes that holds `tensor`. transformers 4, transformers 5 and MLX each have their own. */
export function findScope(root: Scope, paths: readonly [string, ...string[]], tensor: string): Scope {
  return root.at(paths.find((path) => root.at(path).has(tensor)) ?? paths[0]);
}
