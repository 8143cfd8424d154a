import type { Shader } from "../../src/gpu/compose.ts";
import type { Attention } from "../../src/graph/operations.ts";
import type { Launch } from "../launch.ts";
import { activation, type Resource, STEP, scratch, vector } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { cacheShader, describeHeads } from "./cache.ts";
import source from "./merge.wgsl?raw";
import partialSource from "./partial.wgsl?raw";

export interface Splitting {
  /** What a kernel needs to write its partial results. */
  readonly shader: Shader;
  readonly partials: Resource;
  readonly merge: Launch;
}

/** Split-K for attention: tiles of keys are dealt out to `splits` workgroups, and a dispatch merges them. */
export function splitKeys(attention: Attention, splits: number, target: Target): Splitting {
  const { sinks, cache, output } = attention;
  const heads = output.width / cache.headSize;
  const headQuads = cache.headSize / 4;
  const tileQuads = headQuads % 8 === 0 ? 8 : 4;
  const partials = scratch(`splits of t${output.id}`, target.tokens * heads * splits * (headQuads + 1) * 16);
  const common = shader([partialSource], { MAX_SPLITS: splits });
  // The merge computes no scores, so their settings are cleared to let all layers share its pipeline.
  const unscored = { ...attention, scoreScale: 1, softCap: undefined, positionScale: undefined };
  const merge: Launch = {
    name: `attention-merge ${describeHeads(attention, target)}`,
    shader: shader([cacheShader(unscored, target), common, source], { TILE_QUADS: tileQuads }),
    bindings: { step: STEP, partials, sinks: sinks && vector(sinks), output: activation(output, target) },
    grid: ({ tokens }) => [headQuads / tileQuads, 1, tokens * heads],
  };
  return { shader: common, partials, merge };
}
