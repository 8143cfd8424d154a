/** `shaderlm/graph` in Node, where WebGPU is Dawn. */
import { dawnGpu } from "../../gpu/dawn.ts";
import { compileOn } from "./compile.ts";
import type { CompiledGraph } from "./types.ts";

export function compileGraph(definition: unknown, options?: unknown): Promise<CompiledGraph<string, string>> {
  return compileOn(dawnGpu, definition, options);
}
