import { float, type Shader } from "../../src/gpu/compose.ts";
import type { Attention, Cache, StoreHeads } from "../../src/graph/operations.ts";
import type { Cost, Launch, Step } from "../launch.ts";
import { KEY_TILE, kvCache, pageTable, STEP, spans } from "../resources.ts";
import { positions, shader } from "../shared/fragments.ts";
import halves from "../shared/halves.wgsl?raw";
import type { Target } from "../target.ts";
import source from "./cache.wgsl?raw";
import f16Entry from "./entry-f16.wgsl?raw";

const q8Entry = () => import("./entry-q8.wgsl?raw");

/** Stands for "no window": longer than any context, yet safe to add to a position. */
const ENDLESS = 2 ** 30;

const tableOf = (cache: Cache, target: Target) =>
  target.packed || cache.crossLength ? undefined : pageTable(cache, target);

/** The WGSL through which an operation addresses its cache and scores its keys. */
export function cacheShader(operation: Attention | StoreHeads, target: Target): Shader {
  const { cache, output } = operation;
  const {
    scoreScale = 1,
    softCap,
    sinks,
    positionScale,
    distanceBias,
    bidirectional = false,
  } = operation.kind === "attention" ? operation : {};
  return shader([halves, positions(target), target.kvQuantization === "q8" ? q8Entry : f16Entry, source], {
    QUERY_HEADS: output.width / cache.headSize,
    KEY_HEADS: cache.heads,
    HEAD_BLOCKS: cache.headSize / 8,
    PAGE_TOKENS: KEY_TILE,
    TABLE_PAGES: (tableOf(cache, target)?.bytes ?? 0) / 4,
    CROSS_KEYS: cache.crossLength ?? 0,
    WINDOW: Math.min(cache.window ?? ENDLESS, ENDLESS),
    SCORE_SCALE: float(scoreScale),
    HAS_SOFT_CAP: softCap !== undefined,
    SOFT_CAP: float(softCap ?? 1),
    BIDIRECTIONAL: bidirectional,
    BIAS_REACH: distanceBias ? ((distanceBias.rows * cache.headSize) / output.width - 1) / 2 : 0,
    HAS_SINKS: sinks !== undefined,
    POSITION_BETA: float(positionScale?.beta ?? 0),
    POSITION_PERIOD: positionScale?.period ?? 1,
  });
}

/** The buffers through which a kernel reaches its keys and values. */
export function cacheBindings({ cache }: Attention | StoreHeads, target: Target): Launch["bindings"] {
  return { step: STEP, spans: spans(target), pages: tableOf(cache, target), cache: kvCache(cache, target) };
}

/** How many keys the query at `position` sees. */
export function keysSeen({ cache }: Attention, position: number): number {
  return cache.crossLength ?? Math.min(position + 1, cache.window ?? ENDLESS);
}

export function describeHeads({ cache, output }: Attention | StoreHeads, target: Target): string {
  const format = target.kvQuantization === "q8" ? " q8" : "";
  const window = cache.window ? ` window ${cache.window}` : "";
  const cross = cache.crossLength ? " cross" : "";
  return `${output.width / cache.headSize}/${cache.heads} x ${cache.headSize}${format}${window}${cross}`;
}

export function attentionCost(attention: Attention, { position, tokens }: Step): Cost {
  const { cache, output } = attention;
  const keys = keysSeen(attention, position) + tokens - 1;
  return {
    bytes: 4 * keys * cache.heads * cache.headSize + 8 * tokens * output.width,
    flops: 4 * tokens * keysSeen(attention, position + (tokens - 1) / 2) * output.width,
  };
}
