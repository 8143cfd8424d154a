import { inputsOf } from "../graph/inputs.ts";
import type { Operation, Tensor } from "../graph/operations.ts";

export type OperationOf<Kind> = Extract<Operation, { kind: Kind }>;

/** A list of operations that fusion rules query and edit. It tracks each tensor's producer and consumers. */
export class Rewriter {
  readonly #operations: Operation[];
  readonly #results: ReadonlySet<Tensor>;
  readonly #producers = new Map<Tensor, Operation>();
  readonly #consumers = new Map<Tensor, Set<Operation>>();
  #nextId = 0;

  constructor(operations: readonly Operation[], results: readonly Tensor[]) {
    this.#operations = [...operations];
    this.#results = new Set(results);
    for (const operation of operations) this.#link(operation);
  }

  get operations(): Operation[] {
    return [...this.#operations];
  }

  has(operation: Operation): boolean {
    return this.#producers.get(operation.output) === operation;
  }

  /** The operation that produces `tensor`, if it is of one of these kinds. */
  producer<Kind extends Operation["kind"]>(tensor: Tensor, ...kinds: Kind[]): OperationOf<Kind> | undefined {
    const producer = this.#producers.get(tensor);
    return kinds.some((kind) => kind === producer?.kind) ? (producer as OperationOf<Kind>) : undefined;
  }

  /** As `producer`, but only if the tensor has a single consumer, which may therefore absorb the producer. */
  absorbable<Kind extends Operation["kind"]>(
    tensor: Tensor,
    ...kinds: Kind[]
  ): OperationOf<Kind> | undefined {
    const soleUse = this.consumers(tensor).length === 1 && !this.#results.has(tensor);
    return soleUse ? this.producer(tensor, ...kinds) : undefined;
  }

  consumers(tensor: Tensor): Operation[] {
    return [...(this.#consumers.get(tensor) ?? [])].sort((a, b) => a.output.id - b.output.id);
  }

  newTensor(width: number, rowsPerToken: number): Tensor {
    return { id: this.#nextId++, width, rowsPerToken };
  }

  /** Puts `replacements` in the place of `old`, and drops whatever nothing reads any more. */
  replace(old: Operation, ...replacements: Operation[]): void {
    this.#operations.splice(this.#operations.indexOf(old), 1, ...replacements);
    this.#producers.delete(old.output);
    for (const input of inputsOf(old)) this.#consumers.get(input)?.delete(old);
    for (const replacement of replacements) this.#link(replacement);
    for (const input of inputsOf(old)) {
      const producer = this.#producers.get(input);
      if (producer && !this.#consumers.get(input)?.size && !this.#results.has(input)) this.replace(producer);
    }
  }

  #link(operation: Operation): void {
    this.#producers.set(operation.output, operation);
    this.#nextId = Math.max(this.#nextId, operation.output.id + 1);
    for (const input of inputsOf(operation)) {
      this.#consumers.set(input, (this.#consumers.get(input) ?? new Set()).add(operation));
    }
  }
}
