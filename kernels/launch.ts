/** Each kernel's .ts file turns an operation into launches: descriptions of dispatches, as data that needs no GPU. */
import type { Shader } from "../src/gpu/compose.ts";
import type { Operation } from "../src/graph/operations.ts";
import { ceilDivide } from "./arithmetic.ts";
import type { Resource } from "./resources.ts";

/**
 * The tokens that one run of a program takes: `tokens` of them, the first at `position`. In decode they are rows,
 * none of which is beyond `position`.
 */
export interface Step {
  readonly position: number;
  readonly tokens: number;
}

/** `Row` in common.wgsl. What is left out is zero. */
export interface Row {
  readonly position: number;
  readonly sequence?: number;
  readonly state?: number;
  readonly ropeLength?: number;
  readonly pick?: number;
  readonly width?: number;
  readonly draftIndex?: number;
}

export type Grid = readonly [x: number, y?: number, z?: number];

/** The minimum memory traffic and arithmetic of a launch, for pacing submissions and for profiles. */
export interface Cost {
  readonly bytes: number;
  readonly flops: number;
}

export interface Launch {
  /** The kernel and its shape. Launches of one name are profiled together. */
  readonly name: string;
  readonly shader: Shader;
  /** The kernel tier, if this is a GEMM that uses an optional GPU feature. */
  readonly tier?: "int8" | "subgroup-matrix";
  /** The fused operation that this is a part of, once it is in a program. */
  readonly operation?: Operation;
  /** The buffers, by the names that the WGSL declares. */
  readonly bindings: Readonly<Record<string, Resource | undefined>>;
  grid(step: Step): Grid;
  cost?(step: Step): Cost;
  /** Whether another launch does its work in this step. */
  skips?(step: Step): boolean;
}

/** WebGPU allows 65,535 workgroups a dimension, so a larger 1D grid is folded into rows of this many. */
export const GRID_WIDTH = 32768;

export function foldedGrid(workgroups: number, z = 1): Grid {
  return [Math.min(workgroups, GRID_WIDTH), ceilDivide(workgroups, GRID_WIDTH), z];
}

/** The same launches, with what `replace` gives in place of each resource that they bind. */
export function rebind(
  launches: readonly Launch[],
  replace: (resource: Resource, binding: string) => Resource | undefined,
): Launch[] {
  return launches.map((launch) => ({
    ...launch,
    bindings: Object.fromEntries(
      Object.entries(launch.bindings).map(([name, resource]) => [name, resource && replace(resource, name)]),
    ),
  }));
}
