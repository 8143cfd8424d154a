import type { Shader } from "../../src/gpu/compose.ts";
import type { Attention } from "../../src/graph/operations.ts";
import { ceilDivide } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { chooseSplits } from "../prefill-tiles.ts";
import { activation, imageEnds, KEY_TILE, vector } from "../resources.ts";
import { shader, subgroupMatrices } from "../shared/fragments.ts";
import registerTile from "../shared/register-tile.wgsl?raw";
import threadGrid from "../shared/thread-grid.wgsl?raw";
import type { Target } from "../target.ts";
import { attentionCost, cacheBindings, cacheShader, describeHeads } from "./cache.ts";
import source from "./flash.wgsl?raw";
import floatSource from "./flash-float.wgsl?raw";
import { splitKeys } from "./merge.ts";

const halfSource = () => import("./flash-half.wgsl?raw");
const matrixSource = () => import("./flash-matrix.wgsl?raw");

const SPLITS = { least: 4, most: 8 };

interface FlashKernel {
  readonly name: string;
  readonly shader: Shader;
  readonly tileRows: number;
  readonly tileKeys: number;
  /** The workgroups that share a head. */
  readonly parts?: number;
}

/** Prefill attention, for a chunk of tokens whose keys and values are in the KV cache already. */
export function flashAttention(attention: Attention, target: Target): Launch[] {
  const { input, cache, sinks, distanceBias, output } = attention;
  const heads = output.width / cache.headSize;
  const splittable = halfKernel(attention, target) ?? floatKernel(cache.headSize, target);
  const tiles = heads * ceilDivide(target.tokens, splittable.tileRows);
  // Packed sequences have no cached keys before them, so few queries mean few keys.
  const splits = target.packed ? 1 : chooseSplits(tiles, SPLITS, target.capabilities);
  const kernel = (splits === 1 && matrixKernel(cache.headSize, target)) || splittable;
  const splitting = splitKeys(attention, splits, target);
  const launch: Launch = {
    name: `${kernel.name} ${describeHeads(attention, target)}`,
    shader: shader([kernel.shader, source, cacheShader(attention, target), splitting.shader], {
      TILE_ROWS: kernel.tileRows,
      TILE_KEYS: kernel.tileKeys,
    }),
    bindings: {
      ...cacheBindings(attention, target),
      queries: activation(input, target),
      sinks: sinks && vector(sinks),
      distanceBias: distanceBias && vector(distanceBias),
      imageEnds: attention.seesWholeImages ? imageEnds(target) : undefined,
      output: splits > 1 ? splitting.partials : activation(output, target),
    },
    grid: ({ tokens }) => [heads * (kernel.parts ?? 1), ceilDivide(tokens, kernel.tileRows), splits],
    cost(step) {
      const cost = attentionCost(attention, step);
      // A packed query sees only its own sequence, but may see all of it.
      const keys = Math.min(step.tokens, target.contextLength, 2 * (cache.window ?? Infinity));
      return target.packed ? { ...cost, flops: 4 * step.tokens * keys * output.width } : cost;
    },
  };
  return splits > 1 ? [launch, splitting.merge] : [launch];
}

function matrixKernel(headSize: number, { capabilities, tokens, packed }: Target): FlashKernel | undefined {
  const { matrix, subgroups: sizes, software, maxWorkgroupBytes } = capabilities;
  if (!matrix || !sizes || sizes.maxSize < matrix.m) return undefined;
  // A software GPU unrolls every matrix operation, and takes minutes to compile them for a larger head. A
  // hardware GPU runs out of registers above 256.
  if (headSize > (software ? 48 : 256)) return undefined;
  const { m, n, k } = matrix;
  // A long chunk fills the GPU even with large tiles, in which more queries share each staged key.
  const isLong = tokens >= 1024 && !packed;
  const large = isLong && !software && sizes.maxSize <= 32 && maxWorkgroupBytes >= 48 * 1024;
  const subgroups = large ? 8 : 4;
  const threads = subgroups * sizes.maxSize;
  const tileKeys = software ? Math.max(n, k) : large && headSize <= 128 && headSize % 32 === 0 ? 32 : 16;
  // A software GPU never gets wide heads, so it splits narrower ones.
  const parts = headSize > (software ? 32 : 128) && headSize % (2 * tileKeys) === 0 ? 2 : 1;
  return {
    name: "flash-matrix",
    tileRows: subgroups * m,
    tileKeys,
    parts,
    shader: shader([subgroupMatrices(matrix, subgroups), matrixSource], {
      THREADS: threads,
      TILE_LOADS: ceilDivide((tileKeys * headSize) / 8, threads),
      ROW_BLOCKS: ceilDivide(tileKeys / 8, sizes.maxSize / m),
      TILE_STEPS: tileKeys / k,
      TILE_COLUMNS: tileKeys / n,
      HEAD_STEPS: headSize / k,
      HEAD_SPANS: headSize / tileKeys,
      PARTS: parts,
      PART_COLUMNS: headSize / parts / n,
      PART_SPANS: headSize / parts / tileKeys,
    }),
  };
}

function halfKernel(
  { cache, floatScores }: Attention,
  { capabilities, quantization }: Target,
): FlashKernel | undefined {
  const { headSize } = cache;
  const { f16, int8Dot, software, maxWorkgroupBytes } = capabilities;
  // Sums in f16 are allowed only where the matmuls round activations to int8, which is a far larger error.
  const rounds = int8Dot && quantization !== "none" && !floatScores;
  const [threadRows, lanes, threads] = [2, 8, 128];
  const tileRows = (threads / lanes) * threadRows;
  const tileKeys = 4 * lanes;
  // The queries, a tile of keys, and the weights with all padding.
  const bytes = 2 * headSize * (tileRows + tileKeys) + 3 * tileRows * tileKeys;
  if (!f16 || !rounds || headSize % (8 * lanes) !== 0 || headSize > 256 || bytes > maxWorkgroupBytes)
    return undefined;
  const runBlocks = 4;
  return {
    name: "flash-half",
    tileRows,
    tileKeys,
    shader: shader(["enable f16;", threadGrid, halfSource], {
      THREADS: threads,
      ROWS: threadRows,
      LANES: lanes,
      TILE_LOADS: (tileKeys * headSize) / 8 / threads,
      PARTS: headSize / 8 / lanes,
      RUN_BLOCKS: runBlocks,
      UNROLLED_RUNS: software || headSize > 128 ? 1 : headSize / 8 / runBlocks,
      UNROLLED_LANES: software ? 1 : headSize > 128 ? lanes / 2 : lanes,
    }),
  };
}

function floatKernel(headSize: number, { capabilities }: Target): FlashKernel {
  const roomy = capabilities.maxWorkgroupBytes >= 32768 && !capabilities.software;
  const [threadRows, threads] = [4, 128];
  const slices = roomy && headSize % 32 === 0 ? 8 : 4;
  const tileRows = (threads / 16) * threadRows;
  const parts = ceilDivide(headSize, 64);
  const passParts = parts % 2 === 0 ? 2 : 1;
  const unrolled = !capabilities.software;
  return {
    name: "flash-float",
    tileRows,
    tileKeys: KEY_TILE,
    shader: shader([threadGrid, registerTile, floatSource], {
      THREADS: threads,
      ROWS: threadRows,
      SLICES: slices,
      UNROLLED_SLICES: unrolled ? slices : 1,
      UNROLLED_VALUE_SLICES: unrolled ? slices / passParts : 1,
      LEFT_STRIDE: KEY_TILE / 4,
      QUERY_LOADS: (tileRows * slices) / threads,
      PARTS: parts,
      PASS_PARTS: passParts,
      PASSES: parts / passParts,
    }),
  };
}
