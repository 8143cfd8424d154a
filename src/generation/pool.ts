/** The host's record of equal units of GPU memory, such as pages: who uses each, and which to evict next. */

export interface Unit {
  readonly index: number;
  users: number;
  /** Called when the pool takes the unit back for another use. */
  onEvict?(): void;
}

export interface PoolSize {
  readonly name: string;
  /** The units that the GPU's buffers hold now, and the most that they may grow to. */
  readonly capacity: number;
  readonly limit: number;
  /** The units that one sequence needs at most. */
  readonly enough?: number;
}

/** A pool's buffers must grow to `units` before the next step can be planned. */
export interface PoolGrowth {
  readonly kind: "growth";
  readonly pool: Pool;
  readonly units: number;
}

export class Pool {
  readonly name: string;
  capacity: number;
  limit: number;
  /** How many units have a user. */
  inUse = 0;
  readonly #enough: number | undefined;
  readonly #free: number[] = [];
  /** Indices from here on were never taken. */
  #untouched = 0;
  /** Units with no user, least recently used first. The demoted are evicted before the cached. */
  readonly #demoted = new Set<Unit>();
  readonly #cached = new Set<Unit>();

  constructor({ name, capacity, limit, enough }: PoolSize) {
    this.#enough = enough;
    this.name = name;
    this.capacity = capacity;
    this.limit = limit;
  }

  /** How many units could be taken, by growth or by eviction. */
  get available(): number {
    return this.limit - this.inUse;
  }

  /** How many units hold nothing. */
  get free(): number {
    return this.capacity - this.#untouched + this.#free.length;
  }

  /**
   * The next growth needed for `count` more units, unless they fit or the limit is reached. With `mayRecycle`, demoted
   * units count as free once the pool has twice what one sequence needs, so that one long sequence does not keep it growing.
   */
  growthFor(count: number, { mayRecycle = false } = {}): PoolGrowth | undefined {
    const { capacity, limit } = this;
    const recyclable = mayRecycle && capacity >= 2 * (this.#enough ?? Infinity) ? this.#demoted.size : 0;
    if (count <= this.free + recyclable || capacity >= limit) return undefined;
    return { kind: "growth", pool: this, units: Math.min(this.nextSize, limit) };
  }

  /** A pool doubles up to what one sequence needs, and then grows by half. */
  get nextSize(): number {
    const { capacity } = this;
    const enough = this.#enough ?? 0;
    return capacity < enough ? Math.min(2 * capacity, enough) : Math.ceil(1.5 * capacity);
  }

  /** A unit with one user. If none is free, one is evicted. One must be `available`, and `growthFor` must ask for nothing. */
  take(): Unit {
    if (this.free === 0) {
      const [oldest] = this.#demoted.size > 0 ? this.#demoted : this.#cached;
      if (!oldest) throw new RangeError(`All ${this.name} are in use.`);
      this.discard(oldest);
      oldest.onEvict?.();
    }
    this.inUse++;
    return { index: this.#free.pop() ?? this.#untouched++, users: 1 };
  }

  hold(unit: Unit): void {
    if (unit.users++ === 0) this.inUse++;
    this.#unlist(unit);
  }

  /** The unit keeps its contents until it is evicted. */
  release(unit: Unit): void {
    if (--unit.users > 0) return;
    this.inUse--;
    this.#cached.add(unit);
  }

  /** Makes a unit that has no user one of the first to be evicted. */
  demote(unit: Unit): void {
    if (this.#cached.delete(unit)) this.#demoted.add(unit);
  }

  /** Frees a unit that has no user. */
  discard(unit: Unit): void {
    if (this.#unlist(unit)) this.#free.push(unit.index);
  }

  /** Frees a unit that has one user, and keeps nothing of it. */
  drop(unit: Unit): void {
    this.release(unit);
    this.discard(unit);
  }

  /** Frees every unit. None may have a user. */
  clear(): void {
    for (const unit of [...this.#demoted, ...this.#cached]) this.discard(unit);
  }

  #unlist(unit: Unit): boolean {
    return this.#cached.delete(unit) || this.#demoted.delete(unit);
  }
}
