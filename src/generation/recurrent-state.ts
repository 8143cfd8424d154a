/**
 * Recurrent layers compress a sequence into a state that cannot rewind. For the prefix cache to work with
 * them, the state is snapshotted at the few positions that later prompts are likely to branch from.
 */
import type { Resource } from "../../kernels/resources.ts";
import type { Executor } from "../runtime/executor.ts";

const SNAPSHOTS = 3;
/** In the next turn, a chat template may rewrite up to this many tokens of its prompt's end, such as "<think>\n". */
const REWRITTEN_TOKENS = 16;
/** A snapshot splits a prefill in two, so a shared prefix gets one only if reuse would save this many tokens. */
const MIN_SAVED_TOKENS = 64;

/** Copies the state to one of SNAPSHOTS slots and back, after all work that was submitted so far. */
export interface SnapshotStore {
  save(slot: number): void;
  restore(slot: number): void;
}

export function snapshotsOf({ name, bytes }: Resource): Resource[] {
  return Array.from({ length: SNAPSHOTS }, (_, slot) => ({
    kind: "snapshot",
    name: `${name} ${slot}`,
    bytes,
  }));
}

export function snapshotStore({ device, bufferOf }: Executor, states: readonly Resource[]): SnapshotStore {
  const copy = (slot: number, isSaving: boolean) =>
    device.submit((encoder) => {
      for (const state of states) {
        const [live, snapshot] = [bufferOf(state), bufferOf(snapshotsOf(state)[slot] as Resource)];
        encoder.copyBufferToBuffer(isSaving ? live : snapshot, 0, isSaving ? snapshot : live, 0, live.size);
      }
    });
  return { save: (slot) => copy(slot, true), restore: (slot) => copy(slot, false) };
}

export class RecurrentState {
  /** How many tokens the state has taken in, or will have once all submitted work is done. */
  position = 0;
  readonly #store: SnapshotStore;
  /** Least recently used first. */
  #snapshots: { position: number; slot: number }[] = [];

  constructor(store: SnapshotStore) {
    this.#store = store;
  }

  /** The last position, up to `length`, whose state is current or in a snapshot. */
  reach(length: number): number {
    const known = [this, ...this.#snapshots].map(({ position }) => position);
    return Math.max(0, ...known.filter((position) => position <= length));
  }

  /** Rewinds to a position that `reach` returned. At position zero, kernels ignore the state's contents. */
  rewindTo(position: number): void {
    this.#snapshots = this.#snapshots.filter((snapshot) => snapshot.position <= position);
    const snapshot = this.#use(position);
    if (snapshot && position !== this.position) this.#store.restore(snapshot.slot);
    this.position = position;
  }

  /**
   * The positions at which a prefill to `end` should take snapshots: `end`, for a repeat of the prompt; a
   * little before it, for the chat's next turn; and after the `shared` prefix with the previous sequence,
   * which may be a system prompt that more requests will begin with.
   */
  stopsUpTo(end: number, shared: number): number[] {
    const tail = Math.max(this.position, end - REWRITTEN_TOKENS);
    const branches = shared - this.position >= MIN_SAVED_TOKENS && shared < tail;
    return [...(branches ? [shared] : []), tail, end];
  }

  snapshot(): void {
    const { position } = this;
    if (position === 0 || this.#use(position)) return;
    if (this.#snapshots.length === SNAPSHOTS) this.#snapshots.shift();
    let slot = 0;
    while (this.#snapshots.some((snapshot) => snapshot.slot === slot)) slot++;
    this.#store.save(slot);
    this.#snapshots.push({ position, slot });
  }

  /** The snapshot at `position`, which becomes the last to be evicted. */
  #use(position: number): { slot: number } | undefined {
    const found = this.#snapshots.find((snapshot) => snapshot.position === position);
    if (found) this.#snapshots = [...this.#snapshots.filter((other) => other !== found), found];
    return found;
  }
}
