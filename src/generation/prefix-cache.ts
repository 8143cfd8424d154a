/**
 * The prefix cache: a tree of blocks of 64 tokens, in which conversations with a common prefix share a path. A block
 * has a page for each window size of the model's layers, and may have snapshots of recurrent state. Either can be
 * evicted, so a prompt reuses the longest prefix that still has all that its next token reads.
 */
import { KEY_TILE } from "../../kernels/resources.ts";
import type { Pool, Unit } from "./pool.ts";

/** The pages of all layers with one window, which is Infinity for full attention. */
export interface PageGroup {
  readonly pool: Pool;
  readonly window: number;
  /** The most pages that one sequence holds at once. */
  readonly pagesPerSequence: number;
}

export interface Block {
  readonly parent: Block | undefined;
  readonly children: Set<Block>;
  /** The position of the first token. */
  readonly start: number;
  /** The tokens whose keys and values are written, or will be by work that is submitted. */
  readonly tokens: number[];
  /** By group. */
  readonly pages: (Unit | undefined)[];
  readonly snapshots: Set<Snapshot>;
  /** How many running sequences pass through it. */
  sequences: number;
}

/** The recurrent state after `position` tokens. It belongs to the block that holds the last of them. */
export interface Snapshot {
  readonly position: number;
  readonly slot: Unit;
  turn: ChatTurn | undefined;
}

/** The snapshots of one turn of a conversation, which the next turn makes obsolete. */
export interface ChatTurn {
  readonly promptLength: number;
  readonly slots: Unit[];
}

export interface Match {
  /** The tokens to reuse, and the block that holds the last of them. */
  readonly length: number;
  readonly block: Block;
  readonly snapshot?: Snapshot;
  /** The longest prefix that any cached sequence has in common with the prompt, whether or not it can be reused. */
  readonly shared: number;
}

/** The first block that the query at `position` reads. */
export const firstBlockSeen = (position: number, { window }: PageGroup): number =>
  Math.floor(Math.max(0, position + 1 - window) / KEY_TILE);

export class PrefixCache {
  readonly groups: readonly PageGroup[];
  /** Slots of recurrent state, if the model has any. */
  readonly states: Pool | undefined;
  readonly #roots = new Map<number, Block>();

  constructor(groups: readonly PageGroup[], states?: Pool) {
    this.groups = groups;
    this.states = states;
  }

  /**
   * The longest reusable prefix of `ids`. The last token never counts, since logits are not cached. Sequences share
   * nothing unless they have the same `variant`: their slot of cross attention, or their LongRoPE limit.
   */
  match(ids: readonly number[], variant: number): Match {
    const root = this.#roots.get(variant) ?? newBlock(undefined);
    this.#roots.set(variant, root);
    let best: Omit<Match, "shared"> = { length: 0, block: root };
    let shared = 0;
    // `intactFrom` is, for each group, the block from which the path has all its pages.
    const paths = [{ parent: root, intactFrom: this.groups.map(() => 0) }];
    for (const path of paths) {
      for (const block of path.parent.children) {
        const { start, tokens } = block;
        let end = start;
        while (end < ids.length - 1 && tokens[end - start] === ids[end]) end++;
        if (end === start) continue;
        shared = Math.max(shared, end);
        const intactFrom = path.intactFrom.map((first, group) =>
          block.pages[group] ? first : start / KEY_TILE + 1,
        );
        for (const snapshot of this.states ? block.snapshots : [undefined]) {
          const length = snapshot?.position ?? end;
          const isIntact = this.groups.every(
            (group, index) => (intactFrom[index] ?? 0) <= firstBlockSeen(length, group),
          );
          if (isIntact && length <= end && length > best.length) best = { length, block, snapshot };
        }
        if (end === start + KEY_TILE) paths.push({ parent: block, intactFrom });
      }
    }
    return { ...best, shared };
  }

  /** An empty block whose pages have one user. */
  addBlock(parent: Block): Block {
    const block = newBlock(parent);
    parent.children.add(block);
    block.sequences++;
    for (const [group, { pool }] of this.groups.entries()) {
      const page = pool.take();
      block.pages.push(page);
      page.onEvict = () => {
        block.pages[group] = undefined;
        this.prune(block);
      };
    }
    return block;
  }

  /** Keeps a slot that has one user as a snapshot. */
  addSnapshot(block: Block, snapshot: Snapshot): void {
    block.snapshots.add(snapshot);
    snapshot.slot.onEvict = () => {
      block.snapshots.delete(snapshot);
      this.prune(block);
    };
    this.states?.release(snapshot.slot);
  }

  /** Removes blocks from the end of a path for as long as no prompt could resume in them. */
  prune(last: Block): void {
    for (let block = last; block.parent; block = block.parent) {
      const { children, sequences, tokens, pages, snapshots } = block;
      const isOfUse = tokens.length > 0 && !pages.includes(undefined) && pages.length + snapshots.size > 0;
      if (isOfUse || children.size > 0 || sequences > 0) return;
      block.parent.children.delete(block);
      for (const [group, page] of pages.entries()) if (page) this.groups[group]?.pool.discard(page);
      for (const { slot } of snapshots) this.states?.discard(slot);
    }
  }

  /** Hides the whole cache, or one variant's tree, from later prompts. Running sequences keep their paths. */
  invalidate(variant?: number): void {
    if (variant === undefined) this.#roots.clear();
    else this.#roots.delete(variant);
  }

  /** Forgets everything. No sequence may be running. */
  clear(): void {
    this.invalidate();
    for (const { pool } of this.groups) pool.clear();
    this.states?.clear();
  }
}

function newBlock(parent: Block | undefined): Block {
  const start = parent ? parent.start + KEY_TILE : -KEY_TILE;
  return { parent, children: new Set(), start, tokens: [], pages: [], snapshots: new Set(), sequences: 0 };
}
