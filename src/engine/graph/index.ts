/** `shaderlm/graph` in a browser. An architecture needs only the types; the compiler is fetched on first use. */
import { onDemand } from "../../error.ts";
import type { CompiledGraph, GraphDefinition, GraphOptions } from "./types.ts";

export type * from "./types.ts";

/** Compiles a graph for inputs of fixed shapes, on a GPU device of its own, in the caller's thread. */
export async function compileGraph<
  Input extends string,
  Output extends string,
  Constant extends string = never,
>(
  definition: GraphDefinition<Input, Constant, Output>,
  options?: GraphOptions,
): Promise<CompiledGraph<Input, Output>> {
  const { compileOn } = await onDemand(() => import("./compile.ts"));
  return compileOn(async () => globalThis.navigator?.gpu, definition, options);
}
