import { ceilDivide } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { type Resource, state } from "../resources.ts";
import source from "./copy.wgsl?raw";

const THREADS = 128;

/** `Copy` in copy.wgsl. */
export const COPY = state("copy", 16);

/** A launch for each KV cache and recurrent state, which is named after the buffer's pool. */
export function copyLaunches(resources: readonly Resource[]): Launch[] {
  return resources.flatMap((units) => {
    if (units.kind !== "cache" && units.kind !== "recurrent") return [];
    const words = units.growth.unitBytes / 16;
    return {
      name: units.growth.pool,
      shader: { fragments: [source], constants: { THREADS, UNIT_WORDS: words } },
      bindings: { copy: COPY, units },
      grid: () => [ceilDivide(words, THREADS)],
    };
  });
}
