/** A kernel's descriptor turns an operation into launches: plain data that needs no GPU. */
import type { Capabilities } from "../src/gpu/capabilities.ts";
import type { Shader } from "../src/gpu/compose.ts";
import type { Tensor } from "../src/graph/operations.ts";
import type { Quantization } from "./formats/matrix.ts";
import type { Resource } from "./resources.ts";

/** The tokens that one run of a program takes: `tokens` of them, the first at `position`. */
export interface Step {
  readonly position: number;
  readonly tokens: number;
}

export type Grid = readonly [x: number, y?: number, z?: number];

/** The least that a launch must move and compute. It paces submissions and scales profiles. */
export interface Cost {
  readonly bytes: number;
  readonly flops: number;
}

export interface Launch {
  /** The kernel and its shape. Launches of one name are profiled together. */
  readonly name: string;
  readonly shader: Shader;
  /** Of a matmul that is not the portable one. */
  readonly tier?: "int8" | "subgroup-matrix";
  /** By the name that the WGSL declares. */
  readonly bindings: Readonly<Record<string, Resource | undefined>>;
  grid(step: Step): Grid;
  cost?(step: Step): Cost;
}

/** What a program is compiled for. */
export interface Target {
  readonly capabilities: Capabilities;
  readonly quantization: Quantization;
  /** Keys and values are f16 unless this says otherwise. */
  readonly kvQuantization?: "none" | "q8";
  readonly contextLength: number;
  /** The most tokens that any prefill program takes at once. */
  readonly chunkTokens: number;
  /** The most tokens that this program takes at once. One means decode. */
  readonly tokens: number;
  /** A run holds several whole sequences, which `spans` tells apart, and keeps nothing for the next. */
  readonly packed?: boolean;
  /** Tensors with buffers of their own, outside the pool, by the buffer's name. */
  readonly pinned?: ReadonlyMap<Tensor, string>;
  /** Tile sizes by kernel, in place of the chosen ones: for tests and for tuning. */
  readonly tiles?: Readonly<Record<string, Readonly<Record<string, number>>>>;
}

export const ceilDivide = (count: number, size: number): number => Math.ceil(count / size);
export const roundUp = (count: number, multiple: number): number => ceilDivide(count, multiple) * multiple;
export const clamp = (value: number, low: number, high: number): number =>
  Math.min(Math.max(value, low), high);

/** WebGPU allows 65,535 workgroups a dimension, so a long run of them is folded into rows of this many. */
export const GRID_WIDTH = 32768;

export function foldedGrid(workgroups: number, z = 1): Grid {
  return [Math.min(workgroups, GRID_WIDTH), ceilDivide(workgroups, GRID_WIDTH), z];
}
