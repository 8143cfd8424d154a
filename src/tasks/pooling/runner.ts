/**
 * Packs sequences into runs, with no padding, and reads back a head's row for each. It encodes the inputs one by
 * one, so that the next run is tokenised while the GPU works on those before.
 */
import { quadsOf } from "../../../kernels/arithmetic.ts";
import {
  keyOf,
  MAX_SEQUENCES,
  type Resource,
  SEQUENCES,
  spans,
  tokenIds,
  tokenTypes,
} from "../../../kernels/resources.ts";
import { sequencesOf, spansOf } from "../../../kernels/shared/spans.ts";
import type { Target } from "../../../kernels/target.ts";
import { ShaderLMError } from "../../error.ts";
import type { Readback } from "../../gpu/readback.ts";
import type { BoundStage } from "../../runtime/executor.ts";
import type { Programs } from "../../runtime/load.ts";
import { SubmissionQueue } from "../../runtime/submission-queue.ts";
import type { Encoded } from "../../text/documents.ts";

export interface BoundHead {
  readonly stage: BoundStage;
  readonly readback: Readback;
  readonly width: number;
}

interface PoolingJob<Input> {
  readonly inputs: readonly Input[];
  encode(input: Input): Encoded;
  readonly signal?: AbortSignal;
}

export class PoolingRunner<Head extends string> {
  readonly #programs: Programs<string>;
  readonly #encode: BoundStage;
  readonly #heads: Record<Head, BoundHead>;
  readonly #queue: SubmissionQueue;
  readonly #maxSequences: number;
  readonly #readsTypes: boolean;

  constructor(programs: Programs<string>, encode: BoundStage, heads: Record<Head, BoundHead>) {
    this.#programs = programs;
    this.#encode = encode;
    this.#heads = heads;
    this.#queue = new SubmissionQueue(programs.executor.device, programs.pacer);
    // Recurrent state would run on into the next sequence, and longrope's angles depend on a sequence's length.
    const needsOwnRun = (resource: Resource) =>
      resource.kind === "recurrent" || (resource.kind === "rope" && resource.rope.long);
    this.#maxSequences = programs.compiled.resources.some(needsOwnRun) ? 1 : MAX_SEQUENCES;
    const typesKey = keyOf(tokenTypes(programs.compiled.options));
    this.#readsTypes = programs.compiled.resources.some((resource) => keyOf(resource) === typesKey);
  }

  /** A row of the head's output for each input. `encode` must give no more tokens than the context holds. */
  async run<Input>(
    head: Head,
    { inputs, encode, signal }: PoolingJob<Input>,
  ): Promise<{ rows: Float32Array[]; tokenCount: number }> {
    let tokenCount = 0;
    function* sequences() {
      for (const [index, input] of inputs.entries()) {
        const sequence = encode(input);
        if (sequence.ids.length === 0)
          throw new ShaderLMError("invalid-request", `Input ${index} is empty: it needs a token.`);
        tokenCount += sequence.ids.length;
        yield sequence;
      }
    }
    const { stage, readback, width } = this.#heads[head];
    const { executor } = this.#programs;
    const stride = 4 * quadsOf(width);
    const runs: Float32Array[][] = [];
    await this.#queue.settle();
    for (const packed of this.#pack(sequences())) {
      await this.#submitEncoder(packed, signal);
      const rows: Float32Array[] = [];
      runs.push(rows);
      const step = { position: 0, tokens: packed.length };
      executor.writeStep(step);
      await this.#queue.submit(this.#queue.slicesOf(stage, step), {
        signal,
        async submitLast(record) {
          const values = new Float32Array(await readback.read(record, 4 * stride * packed.length));
          rows.push(...packed.map((_, row) => values.subarray(row * stride, row * stride + width)));
        },
      });
    }
    await this.#queue.finishAll();
    const rows = runs.flat();
    if (rows.every((row) => row.every(Number.isFinite))) return { rows, tokenCount };
    const message = "The model's output is not finite: the weights are damaged, or the GPU miscomputed.";
    throw new ShaderLMError("gpu-error", message);
  }

  /** A packed run takes sequences while they fit, and while they leave no dispatch too long for this GPU. */
  *#pack(sequences: Iterable<Encoded>): Generator<Encoded[]> {
    let packed: Encoded[] = [];
    let room = 0;
    for (const sequence of sequences) {
      if (packed.length === this.#maxSequences || (packed.length > 0 && sequence.ids.length > room)) {
        yield packed;
        packed = [];
      }
      if (packed.length === 0)
        room = this.#queue.longestStep(this.#encode, { position: 0, tokens: Infinity }).tokens;
      packed.push(sequence);
      room -= sequence.ids.length;
    }
    if (packed.length > 0) yield packed;
  }

  async #submitEncoder(packed: readonly Encoded[], signal?: AbortSignal): Promise<void> {
    const { executor } = this.#programs;
    const target = this.#encode[0]?.target as Target;
    const lengths = packed.map(({ ids }) => ids.length);
    const sequences = sequencesOf(lengths);
    const step = { position: 0, tokens: sequences.at(-1) ?? 0 };
    const joined = (key: keyof Encoded) => {
      const values = new Uint32Array(step.tokens);
      for (const [index, sequence] of packed.entries()) values.set(sequence[key] ?? [], sequences[2 * index]);
      return values;
    };
    await executor.reserve(Math.max(...lengths));
    executor.writeStep({ ...step, ropeLength: step.tokens });
    executor.write(tokenIds(target), joined("ids"));
    if (this.#readsTypes) executor.write(tokenTypes(target), joined("types"));
    executor.write(spans(target) as Resource, spansOf(lengths));
    executor.write(SEQUENCES, sequences);
    await this.#queue.submit(this.#queue.slicesOf(this.#encode, step), { signal });
  }
}
