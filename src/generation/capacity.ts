/**
 * Divides the memory that a model may take beyond what one request needs. Concurrent sequences come first, and the
 * rest goes to pages and slots of state. These are limits: the buffers grow only on demand.
 */
import { MAX_ROWS } from "../../kernels/resources.ts";
import { bytesOf, type Compiled } from "../compiler/compile.ts";
import type { Limits } from "../runtime/load.ts";

export const DEFAULT_CONCURRENCY = 8;
/** The memory to spare if the caller sets no limit. */
const DEFAULT_SPARE_BYTES = 768 * 2 ** 20;
/** Sequences may take this share of it, since they cannot run without pages. */
const SEQUENCE_SHARE = 0.75;
/** However much there is to spare, the pools hold no more than this many contexts for each concurrent sequence. */
const CONTEXTS_PER_SEQUENCE = 2;

/** The most units of each pool: "sequences", "rows", "states", and the pages of each window. */
export type Capacity = ReadonlyMap<string, number>;

/** The rows of the smallest decode program for this many sequences: a power of two. */
export const rowsFor = (sequences: number): number =>
  Math.min(MAX_ROWS, 2 ** Math.ceil(Math.log2(sequences)));

/** `rowPoolBytes` is what the activations of the decode programs take if there are several sequences. */
export function planCapacity(compiled: Compiled, limits: Limits, rowPoolBytes: number): Capacity {
  const { maxConcurrency = DEFAULT_CONCURRENCY, maxMemoryBytes } = limits;
  const spareBytes = maxMemoryBytes === undefined ? DEFAULT_SPARE_BYTES : maxMemoryBytes - bytesOf(compiled);
  const pools = poolsOf(compiled);
  const extraUnits = ({ name }: PoolShape, sequences: number) =>
    name === "rows" ? rowsFor(sequences) - 1 : name === "sequences" || name === "states" ? sequences - 1 : 0;
  const bytesFor = (sequences: number) =>
    pools.reduce(
      (sum, pool) => sum + pool.unitBytes * extraUnits(pool, sequences),
      sequences > 1 ? rowPoolBytes : 0,
    );
  const fits = (sequences: number) =>
    bytesFor(sequences) <= SEQUENCE_SHARE * spareBytes &&
    pools.every((pool) => pool.units + extraUnits(pool, sequences) <= pool.mostUnits);
  let sequences = maxConcurrency;
  while (sequences > 1 && !fits(sequences)) sequences--;

  const extraContexts = Math.min(
    (spareBytes - bytesFor(sequences)) / (bytesOf(compiled, "cache", "recurrent") || 1),
    CONTEXTS_PER_SEQUENCE * Math.max(sequences, DEFAULT_CONCURRENCY) - 1,
  );
  return new Map(
    pools.map((pool) => {
      const cached = pool.holdsCache ? Math.floor(pool.units * extraContexts) : 0;
      return [pool.name, Math.min(pool.units + extraUnits(pool, sequences) + cached, pool.mostUnits)];
    }),
  );
}

interface PoolShape {
  readonly name: string;
  readonly holdsCache: boolean;
  /** What one request needs, and what a binding can hold. */
  readonly units: number;
  readonly mostUnits: number;
  /** Over all its buffers. */
  readonly unitBytes: number;
}

function poolsOf({ resources, options }: Compiled): PoolShape[] {
  const pools = new Map<string, PoolShape>();
  for (const { kind, bytes, growth } of resources) {
    if (!growth || kind === "rope") continue;
    const { pool: name, unitBytes } = growth;
    const before = pools.get(name);
    pools.set(name, {
      name,
      holdsCache: kind === "cache" || kind === "recurrent",
      units: bytes / unitBytes,
      mostUnits: Math.min(
        before?.mostUnits ?? Infinity,
        Math.floor(options.capabilities.maxBindingBytes / unitBytes),
      ),
      unitBytes: (before?.unitBytes ?? 0) + unitBytes,
    });
  }
  return [...pools.values()];
}
