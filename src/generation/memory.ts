/** The pools of a runner, and the growth of their buffers on the GPU. */
import { hasCode } from "../error.ts";
import type { Executor } from "../runtime/executor.ts";
import type { Capacity } from "./capacity.ts";
import { Pool, type PoolGrowth } from "./pool.ts";
import { PrefixCache } from "./prefix-cache.ts";
import type { GenerationPrograms } from "./programs.ts";

export class Memory {
  readonly cache: PrefixCache;
  /** A unit for each sequence that may run. */
  readonly sequences: Pool;
  readonly #executor: Executor;
  readonly #plannedLimits = new Map<Pool, number>();

  constructor({ executor, capacity, pageTables }: GenerationPrograms) {
    const poolOf = (name: string, enough?: number) => {
      const pool = new Pool({
        name,
        enough,
        capacity: executor.unitsOf(name),
        limit: capacity.get(name) ?? 0,
      });
      this.#plannedLimits.set(pool, pool.limit);
      return pool;
    };
    const groups = pageTables.map(({ name, window, pages }) => ({
      pool: poolOf(name, pages),
      window,
      pagesPerSequence: pages,
    }));
    this.cache = new PrefixCache(groups, capacity.has("states") ? poolOf("states") : undefined);
    this.sequences = poolOf("sequences");
    this.#executor = executor;
  }

  /** If the GPU has no room, this returns its error, and the pool stays as it is until `restoreLimits`. */
  async grow({ pool, units }: PoolGrowth): Promise<unknown> {
    try {
      await this.#executor.grow(pool.name, units);
      pool.capacity = units;
      pool.limit = Math.max(pool.limit, units);
      return undefined;
    } catch (error) {
      if (!hasCode(error, "out-of-memory")) throw error;
      pool.limit = pool.capacity;
      return error;
    }
  }

  /** The units that each pool has grown to. */
  get held(): Capacity {
    return new Map([...this.#plannedLimits.keys()].map(({ name, capacity }) => [name, capacity]));
  }

  /** Sets new limits. A pool that has grown past its share keeps what it has. */
  limitTo(capacity: Capacity): void {
    for (const pool of this.#plannedLimits.keys())
      this.#plannedLimits.set(pool, Math.max(pool.capacity, capacity.get(pool.name) ?? 0));
    this.restoreLimits();
  }

  restoreLimits(): void {
    for (const [pool, limit] of this.#plannedLimits) pool.limit = limit;
  }
}
