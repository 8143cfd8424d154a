/**
 * What one running sequence holds of the prefix cache: its path of blocks, the pages that its next token reads, and a
 * slot of recurrent state. The GPU runs submissions in order, so a page may be shared as soon as its writes are
 * submitted, and reused while the steps of an ended request are still in flight.
 */
import { ceilDivide } from "../../kernels/arithmetic.ts";
import { KEY_TILE } from "../../kernels/resources.ts";
import type { Pool, Unit } from "./pool.ts";
import {
  type Block,
  type ChatTurn,
  firstBlockSeen,
  type Match,
  type PrefixCache,
  type Snapshot,
} from "./prefix-cache.ts";

/** In the next turn, a chat template may rewrite up to this many tokens of its prompt's end, such as "<think>\n". */
const REWRITTEN_TOKENS = 16;
/** A snapshot splits a prefill in two, so a shared prefix gets one only if reuse would save this many tokens. */
const MIN_SAVED_TOKENS = 64;

/** A copy from one unit of a pool to another, which must run before any later work. */
export interface Copy {
  readonly pool: string;
  readonly source: number;
  readonly destination: number;
}

interface Opening {
  readonly promptLength: number;
  /** The end of the prompt's last image. A prompt that resumed before it would have to encode the image again. */
  readonly imagesEnd?: number;
  /** How many tokens the prompt has in common with others, cached or waiting. */
  readonly sharedLengths: readonly number[];
  copy(copy: Copy): void;
}

export class PageTable {
  readonly state: Unit | undefined;
  /** Where later prompts are likely to branch off: after a shared prefix, and at or near the end of this prompt. */
  readonly branchPoints: readonly number[];
  /** The tokens that other prompts can reuse. */
  length: number;
  /** Set when a page is added, and cleared by whoever writes the table to the GPU. */
  hasChanged = true;
  readonly #cache: PrefixCache;
  readonly #copy: (copy: Copy) => void;
  readonly #root: Block;
  readonly #blocks: Block[] = [];
  /** For each group, the first block whose page is still held. */
  readonly #firstHeld: number[];
  readonly #resumedAt: number;
  readonly #sharedPoints: readonly number[];
  readonly #turn: ChatTurn;

  /** Resumes a prompt at a match. Each pool must have a unit available. */
  constructor(
    cache: PrefixCache,
    match: Match,
    { promptLength, imagesEnd = 0, sharedLengths, copy }: Opening,
  ) {
    const { length, block: last, snapshot } = match;
    this.#cache = cache;
    this.#copy = copy;
    this.length = length;
    this.#resumedAt = length;
    this.#firstHeld = cache.groups.map((group) => firstBlockSeen(length, group));
    const tail = Math.max(imagesEnd, promptLength - 1 - REWRITTEN_TOKENS);
    this.#sharedPoints = sharedPointsOf(sharedLengths, { from: length + MIN_SAVED_TOKENS, to: tail });
    this.branchPoints = [...this.#sharedPoints, tail, promptLength - 1];
    this.#turn = { promptLength, slots: [] };

    // A partly filled page is extended in place, unless it holds more tokens or has a writer already.
    const kept = length % KEY_TILE;
    const mustCopy = kept > 0 && (last.tokens.length > kept || last.sequences > 0);
    let block = mustCopy ? (last.parent as Block) : last;
    for (; block.parent; block = block.parent) this.#blocks.push(block);
    this.#root = block;
    this.#blocks.reverse();
    for (const held of this.#blocks) held.sequences++;
    this.#eachHeld((page, group) => cache.groups[group]?.pool.hold(page));
    if (snapshot && cache.states) this.#inherit(snapshot, cache.states);

    // Taking a unit may evict the source. Its contents are still there for the copy.
    const sources = [...last.pages];
    if (mustCopy) {
      const { tokens, pages } = this.#addBlock();
      tokens.push(...last.tokens.slice(0, kept));
      for (const [group, { pool }] of cache.groups.entries())
        this.#copyUnit(pool.name, sources[group], pages[group]);
    }
    this.state = cache.states?.take();
    if (cache.states) this.#copyUnit(cache.states.name, snapshot?.slot, this.state);
  }

  /** How many pages of a group the sequence holds. */
  heldIn(group: number): number {
    return this.#blocks.length - (this.#firstHeld[group] ?? 0);
  }

  /** How many more pages of each group the sequence needs to reach `end`. */
  shortfall(end: number): number {
    return Math.max(0, ceilDivide(end, KEY_TILE) - this.#blocks.length);
  }

  /** Lets go of the pages that have left the window of the query at `position`. */
  slideTo(position: number): void {
    for (const [index, group] of this.#cache.groups.entries()) {
      const isReadAfter = (block: number) => (point: number) =>
        firstBlockSeen(point, group) <= block && block * KEY_TILE < point;
      for (let block = this.#firstHeld[index] ?? 0; block < firstBlockSeen(position, group); block++) {
        const page = this.#blocks[block]?.pages[index] as Unit;
        group.pool.release(page);
        // A page that no later prompt is likely to read is evicted first, before other conversations' pages.
        if (![this.#resumedAt, ...this.branchPoints].some(isReadAfter(block))) group.pool.demote(page);
        this.#firstHeld[index] = block + 1;
      }
    }
  }

  /** Takes the pages up to `end`, which must be available. */
  extendTo(end: number): void {
    while (this.shortfall(end) > 0) this.#addBlock();
  }

  /** A group's table as the GPU reads it. No query reads the entries of pages that were let go. */
  entriesOf(group: number): Uint32Array<ArrayBuffer> {
    return Uint32Array.from(this.#blocks, ({ pages }) => pages[group]?.index ?? 0);
  }

  /** Offers the first `length` of `ids` to other prompts. */
  commit(ids: readonly number[], length: number): void {
    for (; this.length < length; this.length++)
      this.#blocks[Math.floor(this.length / KEY_TILE)]?.tokens.push(ids[this.length] as number);
  }

  /** Keeps a copy of the recurrent state, which must be that after the committed tokens, if a slot is available. */
  snapshot(): void {
    const { states } = this.#cache;
    if (!states || states.available === 0) return;
    const slot = states.take();
    this.#copyUnit(states.name, this.state, slot);
    this.#keep(slot);
  }

  /** Releases the pages to the prefix cache. If `keepsState`, the recurrent state is that after the committed tokens. */
  close(keepsState: boolean): void {
    const { groups, states } = this.#cache;
    if (this.state && keepsState && this.length > this.#resumedAt) this.#keep(this.state);
    else if (this.state) states?.drop(this.state);
    this.#eachHeld((page, group) => groups[group]?.pool.release(page));
    for (const block of this.#blocks) block.sequences--;
    this.#cache.prune(this.#blocks.at(-1) ?? this.#root);
  }

  /** From the last block to the first, so that a path is evicted from its end. */
  #eachHeld(visit: (page: Unit, group: number) => void): void {
    for (const [group, first] of this.#firstHeld.entries())
      for (const { pages } of this.#blocks.slice(first).reverse()) visit(pages[group] as Unit, group);
  }

  #addBlock(): Block {
    const block = this.#cache.addBlock(this.#blocks.at(-1) ?? this.#root);
    this.#blocks.push(block);
    this.hasChanged = true;
    return block;
  }

  #copyUnit(pool: string, source: Unit | undefined, destination: Unit | undefined): void {
    if (source && destination && source.index !== destination.index)
      this.#copy({ pool, source: source.index, destination: destination.index });
  }

  #keep(slot: Unit): void {
    const position = this.length;
    // A shared prefix belongs to no one conversation.
    const turn = this.#sharedPoints.includes(position) ? undefined : this.#turn;
    turn?.slots.push(slot);
    this.#cache.addSnapshot(this.#blocks[ceilDivide(position, KEY_TILE) - 1] as Block, {
      position,
      slot,
      turn,
    });
  }

  /** A conversation's next turn keeps the snapshot that it resumes from, for an edit, and demotes the others. */
  #inherit(snapshot: Snapshot, states: Pool): void {
    const { turn, slot } = snapshot;
    if (turn && turn.promptLength < this.#turn.promptLength) {
      for (const other of turn.slots) states.demote(other);
      snapshot.turn = this.#turn;
      this.#turn.slots.push(slot);
    }
    states.hold(slot);
    states.release(slot);
  }
}

/**
 * Shared prefixes nest, as a document follows a system prompt. The shortest serves the most prompts, and the longest
 * saves the most. A later prompt that diverges between the two gets a snapshot there.
 */
function sharedPointsOf(
  sharedLengths: readonly number[],
  { from, to }: { from: number; to: number },
): number[] {
  const lengths = sharedLengths.filter((length) => from <= length && length < to);
  if (lengths.length === 0) return [];
  const shortest = Math.min(...lengths);
  const longest = Math.max(...lengths);
  return longest - shortest >= MIN_SAVED_TOKENS ? [shortest, longest] : [shortest];
}
