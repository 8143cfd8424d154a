/**
 * Divides the memory that a model may take beyond what one request needs. Concurrent sequences come first, and the
 * rest goes to pages and slots of state. These are limits: the buffers grow only on demand.
 */
import { CROSS_SLOTS, MAX_ROWS } from "../../kernels/resources.ts";
import { bytesOf, type Compiled } from "../compiler/compile.ts";
import type { Limits } from "../runtime/load.ts";

export const DEFAULT_CONCURRENCY = 8;
/** The memory to spare if the caller sets no limit. */
const DEFAULT_SPARE_BYTES = 768 * 2 ** 20;
/** The sequences' own buffers may take only this share of the spare memory, to leave some for their pages. */
const SEQUENCE_SHARE = 0.75;
/** However much there is to spare, the pools hold no more than this many contexts for each concurrent sequence. */
const CONTEXTS_PER_SEQUENCE = 2;

/** The most units of each pool: "sequences", "rows", "states", cross attention's slots, and the pages of each window. */
export type Capacity = ReadonlyMap<string, number>;

/** The rows of the smallest decode program for this many sequences: a power of two. */
export const rowsFor = (sequences: number): number =>
  Math.min(MAX_ROWS, 2 ** Math.ceil(Math.log2(sequences)));

/** The rows of each decode program. */
export const ROW_COUNTS = [1, 2, 4, 8];

/** By pool, the units that running sequences use, where that does not depend on their length. */
type Use = Readonly<Record<string, number>>;

const useOf = (sequences: number, rows = rowsFor(sequences)): Use => ({
  rows,
  sequences,
  states: sequences,
  [CROSS_SLOTS]: sequences,
});

/**
 * `rowPoolBytes` is what the decode programs' own buffers take if there are several rows. `held` has the units that an
 * earlier plan has given out, since no pool shrinks.
 */
export function planCapacity(
  compiled: Compiled,
  limits: Limits,
  rowPoolBytes: number,
  held: Capacity = new Map(),
): Capacity {
  const { maxConcurrency = DEFAULT_CONCURRENCY, maxMemoryBytes, reservedBytes = 0 } = limits;
  const spareBytes =
    maxMemoryBytes === undefined ? DEFAULT_SPARE_BYTES : maxMemoryBytes - reservedBytes - bytesOf(compiled);
  const pools = poolsOf(compiled);
  const mostUnits = (pool: PoolShape) =>
    Math.floor(compiled.options.capabilities.maxBindingBytes / pool.largestUnitBytes);
  const unitsOf = ({ name, units }: PoolShape, use: Use) =>
    Math.max(units + (use[name] ?? 1) - 1, held.get(name) ?? 0);
  // While a buffer grows, it exists in both sizes. A caller's limit must hold even then.
  const copyBytes = (use: Use) =>
    maxMemoryBytes === undefined
      ? 0
      : Math.max(...pools.map((pool) => pool.largestUnitBytes * unitsOf(pool, use)));
  const bytesFor = (use: Use) =>
    copyBytes(use) + extraBytes(pools, (pool) => unitsOf(pool, use), rowPoolBytes);
  const fits = (use: Use) =>
    bytesFor(use) <= SEQUENCE_SHARE * spareBytes &&
    pools.every((pool) => unitsOf(pool, use) <= mostUnits(pool));
  let sequences = maxConcurrency;
  while (sequences > 1 && !fits(useOf(sequences))) sequences--;
  // Drafts take more rows than there are sequences.
  const use =
    limits.speculation && fits(useOf(sequences, MAX_ROWS)) ? useOf(sequences, MAX_ROWS) : useOf(sequences);

  const largestCacheBytes = Math.max(
    1,
    ...pools.map((pool) => (pool.holdsCache ? pool.largestUnitBytes * pool.units : 0)),
  );
  const extraContexts = Math.min(
    Math.max(0, spareBytes - bytesFor(use)) / (bytesOf(compiled, "cache", "recurrent") + largestCacheBytes),
    CONTEXTS_PER_SEQUENCE * Math.max(sequences, DEFAULT_CONCURRENCY) - 1,
  );
  return new Map(
    pools.map((pool) => {
      const cached = pool.holdsCache ? Math.floor(pool.units * extraContexts) : 0;
      return [pool.name, Math.min(unitsOf(pool, use) + cached, mostUnits(pool))];
    }),
  );
}

/** The bytes of a model whose pools have these units, or what one request needs if that is more. */
export function bytesAt(compiled: Compiled, capacity: Capacity, rowPoolBytes: number): number {
  const unitsOf = ({ name, units }: PoolShape) => Math.max(units, capacity.get(name) ?? 0);
  return bytesOf(compiled) + extraBytes(poolsOf(compiled), unitsOf, rowPoolBytes);
}

/** The bytes that the pools take beyond what one request needs. */
function extraBytes(
  pools: readonly PoolShape[],
  unitsOf: (pool: PoolShape) => number,
  rowPoolBytes: number,
): number {
  return pools.reduce((sum, pool) => {
    const extraUnits = unitsOf(pool) - pool.units;
    return sum + pool.unitBytes * extraUnits + (pool.name === "rows" && extraUnits > 0 ? rowPoolBytes : 0);
  }, 0);
}

interface PoolShape {
  readonly name: string;
  readonly holdsCache: boolean;
  /** What one request needs. */
  readonly units: number;
  /** Over all its buffers, and in the largest. */
  readonly unitBytes: number;
  readonly largestUnitBytes: number;
}

function poolsOf({ resources }: Compiled): PoolShape[] {
  const pools = new Map<string, PoolShape>();
  for (const { kind, bytes, growth } of resources) {
    if (!growth || kind === "rope") continue;
    const { pool: name, unitBytes } = growth;
    const before = pools.get(name);
    pools.set(name, {
      name,
      holdsCache: kind === "cache" || kind === "recurrent",
      units: bytes / unitBytes,
      unitBytes: (before?.unitBytes ?? 0) + unitBytes,
      largestUnitBytes: Math.max(before?.largestUnitBytes ?? 0, unitBytes),
    });
  }
  return [...pools.values()];
}
