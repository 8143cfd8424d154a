/**
 * A grammar is a term, and so is every state of matching it: the term for what may still follow. Reading a
 * symbol takes the term's derivative (Brzozowski). Equal terms are one object, so the derivatives form a
 * deterministic automaton that is built only where it is walked, and in which nesting needs no stack.
 *
 * Every term but `never` matches some string. So whatever the automaton allows can be completed.
 */
import { ShaderLMError } from "../../error.ts";

/** Symbols are the 256 bytes, and after them the control tokens, by id. */
export const FIRST_TOKEN_SYMBOL = 256;
const LAST_SYMBOL = 2 ** 30;
/** The steps allowed for building a grammar, and again for each mask. A step is about the work of making one term. */
const WORK_LIMIT = 300_000;

export const UTF8 = new TextEncoder();

type Shape =
  | { kind: "never" | "empty" }
  | { kind: "range"; first: number; last: number }
  | { kind: "texts"; texts: Uint8Array[]; offset: number }
  | { kind: "pair"; head: Grammar; tail: Grammar }
  | { kind: "choice"; options: Grammar[] }
  | { kind: "repeat"; item: Grammar; min: number; max: number }
  | { kind: "both" | "except"; left: Grammar; right: Grammar; isLive?: boolean }
  | { kind: "reference"; target: Grammar }
  | { kind: "lazy"; build(): Grammar };

export type Grammar = Shape & {
  readonly id: number;
  readonly canEnd: boolean;
  edges?: Edge[];
  /** The pairs that have this term as their head, by their tail. */
  pairs?: Map<Grammar, Grammar>;
};

/** After any symbol from `first` to `last`, `next` remains. */
export interface Edge {
  first: number;
  last: number;
  next: Grammar;
}

/** Makes terms in a normal form, which keeps the derivatives of a regular term finite in number. */
export class Terms {
  /** The part of the request that the work is for, which a refusal names. */
  path = "The grammar";
  readonly #all: Grammar[] = [];
  /** Every term but the pairs, which are most of them, and are found faster by their head. */
  readonly #byKey = new Map<string, Grammar>();
  readonly #bytes: Grammar[] = [];
  #work = 0;
  readonly never: Grammar = this.#make("never", false, { kind: "never" });
  readonly empty: Grammar = this.#make("empty", true, { kind: "empty" });
  readonly anySymbol = this.range(0, LAST_SYMBOL);
  readonly anything = this.repeat(this.anySymbol, 0, Infinity);

  range(first: number, last = first): Grammar {
    return first > last ? this.never : this.#make(`${first}-${last}`, false, { kind: "range", first, last });
  }

  literal(text: string): Grammar {
    // A text needs a term for each byte, though it may share them with other texts.
    this.spend(text.length > WORK_LIMIT ? text.length : text.length >> 3);
    return UTF8.encode(text).reduceRight((tail, byte) => {
      this.#bytes[byte] ??= this.range(byte);
      return tail === this.empty ? this.#bytes[byte] : this.#prepend(this.#bytes[byte], tail);
    }, this.empty);
  }

  /** Any one of these texts. Unlike a choice of literals, it takes no term for a byte until a reply gets there. */
  texts(texts: string[]): Grammar {
    this.#spendOnTexts(texts);
    return this.#suffixes(
      texts.map((text) => UTF8.encode(text)),
      0,
    );
  }

  /** Any one of these characters. */
  oneOf(characters: string): Grammar {
    return this.choice([...characters].map((character) => this.literal(character)));
  }

  sequence(...parts: Grammar[]): Grammar {
    return parts.reduceRight((tail, head) => this.pair(head, tail), this.empty);
  }

  /** Concatenation. Pairs nest to the right, so that a derivative touches the head and shares the tail. */
  pair(start: Grammar, end: Grammar): Grammar {
    if (start === this.never || end === this.never) return this.never;
    if (end === this.empty) return start;
    return this.#parts(start).reduceRight((tail, head) => this.#prepend(head, tail), end);
  }

  choice(given: Grammar[]): Grammar {
    const live = given.filter((option) => option !== this.never);
    if (live.length < 2) return live[0] ?? this.never;
    const distinct = new Set<Grammar>();
    for (const option of live)
      for (const each of option.kind === "choice" ? option.options : [option]) distinct.add(each);

    if (distinct.has(this.anything)) return this.anything;
    const options = [...distinct].sort((a, b) => a.id - b.id);
    if (options.length < 2) return options[0] ?? this.never;
    this.spend(options.length >> 3);
    const canEnd = options.some((option) => option.canEnd);
    return this.#make(options.map(({ id }) => id).join("|"), canEnd, { kind: "choice", options });
  }

  optional(item: Grammar): Grammar {
    return this.choice([item, this.empty]);
  }

  repeat(item: Grammar, fewest: number, max: number): Grammar {
    if (fewest > max) return this.never;
    const min = item.canEnd ? 0 : Math.max(fewest, 0);
    if (item === this.never && min > 0) return item;
    if (max === 0 || item === this.never || item === this.empty) return this.empty;
    return this.#make(`${item.id}*${min}*${max}`, min === 0, { kind: "repeat", item, min, max });
  }

  /** Intersection ("both") or difference ("except"). The left term must be regular, or the search may never end. */
  combine(kind: "both" | "except", left: Grammar, right: Grammar): Grammar {
    const [head, tail] = left.kind === "pair" ? [left.head, left.tail] : [left, this.empty];
    if (head.kind !== "texts") {
      const term = this.#product(kind, left, right);
      return this.#isLive(term) ? term : this.never;
    }
    const key = `texts ${left.id}${kind}${right.id}`;
    const term = this.#byKey.get(key) ?? this.#combineTexts(kind, head, tail, right);
    this.#byKey.set(key, term);
    return term;
  }

  /** A forward reference, for recursion. Its target, set later, must begin with a symbol. See `areFinite`. */
  reference(target: Grammar = this.never): Grammar & { target: Grammar } {
    return this.#create(false, { kind: "reference", target });
  }

  /** A term that is built when a reply first reaches it. It must match some string, and not the empty one. */
  lazy(build: () => Grammar): Grammar {
    return this.#create(false, { kind: "lazy", build });
  }

  /** False if a reference can only recurse forever, and so matches no finite string. */
  areFinite(references: Grammar[]): boolean {
    const finite = new Set<Grammar>();
    const hasEnd = (term: Grammar) => {
      if (term.canEnd) return true;
      if (term.kind === "pair") return finite.has(term.head) && finite.has(term.tail);
      if (term.kind === "choice") return term.options.some((option) => finite.has(option));
      if (term.kind === "repeat") return finite.has(term.item);
      return term.kind === "reference" ? finite.has(term.target) : term !== this.never;
    };
    for (let known = -1; !references.every((reference) => finite.has(reference)); ) {
      if (known === finite.size) return false;
      known = finite.size;
      for (const term of this.#all) if (hasEnd(term)) finite.add(term);
    }
    return true;
  }

  /** The derivatives by every symbol, in order. */
  edges(term: Grammar): Edge[] {
    term.edges ??= this.#derive(term).filter(({ next }) => this.#isLive(next));
    return term.edges;
  }

  after(term: Grammar, symbol: number): Grammar {
    return this.edges(term).find(({ first, last }) => first <= symbol && symbol <= last)?.next ?? this.never;
  }

  spend(work: number): void {
    this.#work += work;
    if (this.#work > WORK_LIMIT)
      throw new ShaderLMError(
        "invalid-request",
        `${this.path} is too large or too intricate to enforce: the limit of ${WORK_LIMIT} steps ran out there.`,
      );
  }

  renewWorkLimit(): void {
    this.#work = 0;
  }

  #make<Kind extends Shape>(key: string, canEnd: boolean, shape: Kind): Grammar & Kind {
    const term = this.#byKey.get(key) ?? this.#create(canEnd, shape);
    this.#byKey.set(key, term);
    return term as Grammar & Kind;
  }

  #create<Kind extends Shape>(canEnd: boolean, shape: Kind): Grammar & Kind {
    this.spend(1);
    const term = Object.assign<Shape, Omit<Grammar, "kind">>(shape, { id: this.#all.length, canEnd });
    this.#all.push(term);
    return term as Grammar & Kind;
  }

  #spendOnTexts(texts: { length: number }[]): void {
    this.spend(texts.reduce((bytes, { length }) => bytes + 8 + length, 0) >> 4);
  }

  /** What follows the first `offset` bytes of any of `texts`. */
  #suffixes(texts: Uint8Array[], offset: number): Grammar {
    if (texts.length === 0) return this.never;
    if (texts.every(({ length }) => length === offset)) return this.empty;
    const canEnd = texts.some(({ length }) => length === offset);
    return this.#create(canEnd, { kind: "texts", texts, offset });
  }

  /** Runs each text through `right`. A search for live states would take a term for every byte of every text. */
  #combineTexts(
    kind: "both" | "except",
    { texts, offset }: { texts: Uint8Array[]; offset: number },
    tail: Grammar,
    right: Grammar,
  ): Grammar {
    this.#spendOnTexts(texts);
    const byRest = groupBy(texts, (text) => {
      const state = text.subarray(offset).reduce((term, byte) => this.after(term, byte), right);
      if (tail !== this.empty) return this.combine(kind, tail, state);
      return state.canEnd === (kind === "both") ? this.empty : this.never;
    });
    return this.choice([...byRest].map(([rest, group]) => this.pair(this.#suffixes(group, offset), rest)));
  }

  /** The pair of a head that is no pair, and a tail that is not empty. */
  #prepend(head: Grammar, tail: Grammar): Grammar {
    head.pairs ??= new Map();
    const known = head.pairs.get(tail);
    if (known) return known;
    const term = this.#create<Shape>(head.canEnd && tail.canEnd, { kind: "pair", head, tail });
    head.pairs.set(tail, term);
    return term;
  }

  #parts(term: Grammar): Grammar[] {
    const parts = [];
    let rest = term;
    for (; rest.kind === "pair"; rest = rest.tail) parts.push(rest.head);
    if (rest !== this.empty) parts.push(rest);
    return parts;
  }

  #derive(term: Grammar): Edge[] {
    const followedBy = (start: Grammar, end: Grammar) =>
      this.edges(start).map((edge) => ({ ...edge, next: this.pair(edge.next, end) }));
    const either = (lists: Edge[][]) => this.#merge(lists, (nexts) => this.choice(nexts));
    switch (term.kind) {
      case "never":
      case "empty":
        return [];
      case "range":
        return [{ first: term.first, last: term.last, next: this.empty }];
      case "reference":
        return this.edges(term.target);
      case "lazy":
        return this.edges(term.build());
      case "texts": {
        const { texts, offset } = term;
        this.spend(texts.length >> 4);
        const longer = texts.filter(({ length }) => length > offset);
        return [...groupBy(longer, (text) => text[offset] as number)]
          .sort(([a], [b]) => a - b)
          .map(([byte, group]) => ({ first: byte, last: byte, next: this.#suffixes(group, offset + 1) }));
      }
      case "repeat":
        return followedBy(term.item, this.repeat(term.item, term.min - 1, term.max - 1));
      case "choice":
        return either(term.options.map((option) => this.edges(option)));
      case "pair": {
        const lists = [];
        let rest: Grammar = term;
        for (; rest.kind === "pair"; rest = rest.tail) {
          lists.push(followedBy(rest.head, rest.tail));
          if (!rest.head.canEnd) return either(lists);
        }
        return either([...lists, this.edges(rest)]);
      }
      case "both":
      case "except":
        return this.#merge([this.edges(term.left), this.edges(term.right)], ([left, right]) =>
          this.#product(term.kind, left ?? this.never, right ?? this.never),
        );
    }
  }

  /** Cuts the symbols wherever an edge of any list starts or ends, and joins what the lists say of each piece. */
  #merge(lists: Edge[][], join: (nexts: Grammar[]) => Grammar): Edge[] {
    if (lists.length === 1) return lists[0] ?? [];
    const bounds = new Set<number>();
    for (const list of lists) for (const { first, last } of list) bounds.add(first).add(last + 1);
    const cuts = [...bounds].sort((a, b) => a - b);
    const passed = lists.map(() => 0);
    const edges: Edge[] = [];
    cuts.forEach((first, index) => {
      const last = (cuts[index + 1] ?? 0) - 1;
      const next = join(
        lists.map((list, order) => {
          let at = passed[order] ?? 0;
          if ((list[at]?.last ?? first) < first) passed[order] = ++at;
          const edge = list[at];
          return edge && edge.first <= first ? edge.next : this.never;
        }),
      );
      const previous = edges.at(-1);
      if (previous?.next === next) previous.last = last;
      else edges.push({ first, last, next });
    });
    return edges.filter(({ next }) => next !== this.never);
  }

  /** Unlike the other constructors, this can return a term that matches nothing. `#isLive` detects that. */
  #product(kind: "both" | "except", left: Grammar, right: Grammar): Grammar {
    const isBoth = kind === "both";
    if (left === this.never || right === (isBoth ? this.never : this.anything)) return this.never;
    if (right === (isBoth ? this.anything : this.never)) return left;
    const canEnd = left.canEnd && right.canEnd === isBoth;
    return this.#make(`${left.id}${kind}${right.id}`, canEnd, { kind, left, right });
  }

  /** Tries one way to finish the current character. That settles most products, and makes no term for them. */
  #endsSoon(product: Grammar): boolean {
    if (!("left" in product)) return false;
    let { left, right } = product;
    for (let byte = 0; byte < 3; byte++) {
      const [edge] = this.edges(left);
      if (!edge) return false;
      [left, right] = [edge.next, this.after(right, edge.first)];
      if (left.canEnd && right.canEnd === (product.kind === "both")) return true;
    }
    return false;
  }

  /** Searches breadth first for an accepting state. Terms on the path to one are live; with none, all seen are dead. */
  #isLive(start: Grammar): boolean {
    const verdict = (term: Grammar) => ("left" in term ? term.canEnd || term.isLive : term !== this.never);
    const known = verdict(start);
    if (known !== undefined) return known;
    if (this.#endsSoon(start)) return Object.assign(start, { isLive: true }).isLive;
    const parents = new Map<Grammar, Grammar | undefined>([[start, undefined]]);
    for (const term of parents.keys()) {
      this.spend(8);
      for (const { next } of this.#derive(term)) {
        if (verdict(next)) {
          for (let step: Grammar | undefined = term; step; step = parents.get(step))
            Object.assign(step, { isLive: true });
          return true;
        }
        if (verdict(next) === undefined && !parents.has(next)) parents.set(next, term);
      }
    }
    for (const term of parents.keys()) Object.assign(term, { isLive: false });
    return false;
  }
}

export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
