import type { Launch, Row, Step } from "../../kernels/launch.ts";
import { KEY_TILE, keyOf, MAX_ROWS, type Resource, STEP, STEP_OFFSETS } from "../../kernels/resources.ts";
import { ropeAngles } from "../../kernels/rotate/rotate.ts";
import type { Target } from "../../kernels/target.ts";
import type { Program } from "../compiler/compile.ts";
import { type Device, Usage } from "../gpu/device.ts";
import { type Binder, type BoundShader, Pipelines } from "../gpu/pipelines.ts";
import { READBACK_USAGE, Readback } from "../gpu/readback.ts";

/** A launch with its pipeline and its bind group. The group is replaced only when one of its buffers grows. */
export type Dispatch = Launch & BoundShader;

export interface BoundProgram {
  readonly target: Target;
  readonly dispatches: readonly Dispatch[];
}

/** A stage's programs, in rising order of the tokens that they take. */
export type BoundStage = readonly BoundProgram[];

interface Held {
  readonly resource: Resource;
  buffer: GPUBuffer;
  /** If the buffer may grow, the dispatches to bind again. */
  readonly users: Map<Dispatch, Binder>;
}

/**
 * Owns the buffers that launches name, and binds launches to them. A buffer that grows is laid out unit by unit, so
 * the same shaders serve every size.
 */
export class Executor {
  readonly device: Device;
  readonly pipelines: Pipelines;
  readonly #held = new Map<string, Held>();
  readonly #firstPositions: number;
  /** How many positions the RoPE tables hold. */
  #positions: number;

  /** KV caches and RoPE tables start with room for `positions`, a multiple of KEY_TILE, or else for the context. */
  constructor(device: Device, positions = Infinity, pipelines = new Pipelines(device)) {
    this.device = device;
    this.pipelines = pipelines;
    this.#firstPositions = positions;
    this.#positions = positions;
  }

  /** The resource's buffer, made on first use. A weight's buffer is empty until the loader fills it. */
  bufferOf = (resource: Resource): GPUBuffer => this.#hold(resource).buffer;

  /** The present size of the buffers of these kinds. */
  bytesOf(...kinds: Resource["kind"][]): number {
    const counted = [...this.#held.values()].filter(({ resource }) => kinds.includes(resource.kind));
    return counted.reduce((sum, { buffer }) => sum + buffer.size, 0);
  }

  /** How many units all buffers of a pool hold now. */
  unitsOf(pool: string): number {
    return Math.min(...this.#membersOf(pool).map(({ held, unitBytes }) => held.buffer.size / unitBytes));
  }

  /** The write takes effect after all that was submitted so far. */
  write(resource: Resource, contents: ArrayBufferView<ArrayBuffer>, offsetBytes = 0): void {
    this.device.handle.queue.writeBuffer(this.bufferOf(resource), offsetBytes, contents);
  }

  /** Reads `source` through the readback buffers that its task has declared. */
  readbackOf(source: Resource): Readback {
    const staging = [...this.#held.values()].flatMap(({ resource, buffer }) =>
      resource.kind === "readback" && keyOf(resource.source) === keyOf(source) ? buffer : [],
    );
    return new Readback(this.device, this.bufferOf(source), staging);
  }

  /** Sets the next chunk. Until `writeRows`, a decode program finds the chunk's first token in every row. */
  writeStep(step: Step & Row): void {
    const row = wordsOf(step);
    this.write(STEP, Uint32Array.from([row, step.tokens, 0, 0, 0, ...Array(MAX_ROWS).fill(row)].flat()));
  }

  writeRows(rows: readonly Row[]): void {
    this.write(STEP, Uint32Array.from(rows.flatMap(wordsOf)), STEP_OFFSETS.rows);
  }

  /** Sets the token of a sequence's next decode step, and unfreezes its recurrent state. */
  writeFeed(sequence: number, token: number, position = 0, ropeLag = 0): void {
    this.write(STEP, Uint32Array.of(token, position, 0, ropeLag), STEP_OFFSETS.feeds + 16 * sequence);
  }

  async bind(launches: readonly Launch[]): Promise<Dispatch[]> {
    const binders = await Promise.all(
      launches.map(({ name, shader, bindings }) =>
        this.pipelines.binderOf(
          name,
          shader,
          Object.keys(bindings).filter((binding) => bindings[binding]),
        ),
      ),
    );
    return this.device.checked(() =>
      launches.map((launch, index) => {
        const binder = binders[index] as Binder;
        const dispatch = { ...launch, ...this.#bound(launch, binder) };
        for (const resource of Object.values(launch.bindings)) {
          const held = resource && this.#hold(resource);
          if (held?.resource.growth) held.users.set(dispatch, binder);
        }
        return dispatch;
      }),
    );
  }

  /** Forgets dispatches that will not run again, so that they are not rebound when a buffer grows. */
  unbind(dispatches: readonly Dispatch[]): void {
    for (const { users } of this.#held.values()) for (const dispatch of dispatches) users.delete(dispatch);
  }

  bindStage(programs: readonly Program[]): Promise<BoundStage> {
    return Promise.all(
      programs.map(async ({ target, launches }) => ({ target, dispatches: await this.bind(launches) })),
    );
  }

  /** Doubles the RoPE tables until they hold `positions`. */
  async reserve(positions: number): Promise<void> {
    let room = this.#positions;
    while (room < positions) room *= 2;
    if (room === this.#positions) return;
    await this.grow("positions", room);
    this.#positions = room;
  }

  /**
   * Grows a pool's buffers to `units`, and keeps their contents. Other work may go on meanwhile. They grow one at a
   * time, so that only one ever exists in both sizes.
   */
  async grow(pool: string, units: number): Promise<void> {
    for (const { held, unitBytes } of this.#membersOf(pool)) {
      const { kind, bytes } = held.resource;
      const wanted = Math.min(units * unitBytes, kind === "rope" ? bytes : Infinity);
      if (wanted > held.buffer.size) await this.#replace(held, wanted);
    }
  }

  /** Frees these buffers, or all. */
  destroy(keys: Iterable<string> = this.#held.keys()): void {
    for (const key of keys) {
      const held = this.#held.get(key);
      if (held) this.device.destroyBuffer(held.buffer);
      this.#held.delete(key);
    }
  }

  #membersOf(pool: string): { held: Held; unitBytes: number }[] {
    return [...this.#held.values()].flatMap((held) => {
      const { growth } = held.resource;
      return growth?.pool === pool ? { held, unitBytes: growth.unitBytes } : [];
    });
  }

  #bound({ bindings }: Launch, binder: Binder): BoundShader {
    return binder((name) => this.bufferOf(bindings[name] as Resource));
  }

  #hold(resource: Resource): Held {
    let held = this.#held.get(keyOf(resource));
    if (held) return held;
    const { kind, bytes, growth } = resource;
    const units =
      kind === "rope" ? this.#firstPositions : kind === "cache" ? this.#firstPositions / KEY_TILE : Infinity;
    const buffer = this.#create(resource, Math.min(bytes, units * (growth?.unitBytes ?? 1)));
    held = { resource, buffer, users: new Map() };
    this.#held.set(keyOf(resource), held);
    if (kind === "constant") this.write(resource, Uint32Array.of(resource.value));
    if (kind === "pageTable") this.write(resource, pagesInOrder(resource));
    this.#writeAngles(held);
    return held;
  }

  #create({ kind, name }: Resource, bytes: number): GPUBuffer {
    if (kind === "readback") return this.device.createBuffer(`${name} readback`, bytes, READBACK_USAGE);
    const usage =
      Usage.storage |
      Usage.copySource |
      Usage.copyTarget |
      (kind === "state" || kind === "constant" ? Usage.uniform : 0);
    return this.device.createBuffer(kind === "rope" ? kind : name, bytes, usage);
  }

  async #replace(held: Held, bytes: number): Promise<void> {
    const { device } = this;
    let larger: GPUBuffer | undefined;
    try {
      await device.checked(() => {
        larger = this.#create(held.resource, bytes);
      });
    } catch (error) {
      if (larger) device.destroyBuffer(larger);
      throw error;
    }
    const [old, buffer] = [held.buffer, larger as GPUBuffer];
    if (old.size >= bytes) return device.destroyBuffer(buffer);
    await device.checked(() => {
      device.submit((encoder) => encoder.copyBufferToBuffer(old, 0, buffer, 0, old.size));
      device.destroyBuffer(old);
      held.buffer = buffer;
      for (const [dispatch, binder] of held.users) Object.assign(dispatch, this.#bound(dispatch, binder));
      this.#writeAngles(held);
    });
  }

  #writeAngles({ resource, buffer }: Held): void {
    if (resource.kind === "rope")
      this.write(resource, ropeAngles(resource.rope, buffer.size / resource.growth.unitBytes));
  }
}

const wordsOf = ({ position, sequence, state, ropeLength, pick, width, draftIndex }: Row) =>
  [position, sequence, state, ropeLength, pick, width, draftIndex, 0].map((word) => word ?? 0);

/** A page table for a sequence that has the KV cache to itself. With a sliding window, its pages form a ring. */
export function pagesInOrder({ bytes, pages }: Resource & { kind: "pageTable" }): Uint32Array<ArrayBuffer> {
  return new Uint32Array(bytes / 4).map((_, index) => index % pages);
}

/** One compute pass that runs the dispatches once for each step. */
export function recordPass(
  encoder: GPUCommandEncoder,
  dispatches: readonly Dispatch[],
  steps: readonly Step[],
  descriptor?: GPUComputePassDescriptor,
): void {
  const pass = encoder.beginComputePass(descriptor);
  for (const step of steps) {
    for (const { pipeline, bindGroup, grid, skips } of dispatches) {
      if (skips?.(step)) continue;
      const [x, y, z] = grid(step);
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, bindGroup);
      pass.dispatchWorkgroups(x, y, z);
    }
  }
  pass.end();
}
