/**
 * Packs sequences into passes, with no padding, and reads back a head's row for each. It takes the sequences one by
 * one, so that the next pass is tokenised while the GPU runs those before.
 */
import { quadsOf } from "../../../kernels/arithmetic.ts";
import { MAX_SEQUENCES, type Resource, SEQUENCES, spans, tokenIds } from "../../../kernels/resources.ts";
import { sequencesOf, spansOf } from "../../../kernels/shared/spans.ts";
import type { Target } from "../../../kernels/target.ts";
import { ShaderLMError } from "../../error.ts";
import type { Readback } from "../../gpu/readback.ts";
import type { BoundStage } from "../../runtime/executor.ts";
import type { Programs } from "../../runtime/load.ts";
import { SubmissionQueue } from "../../runtime/submission-queue.ts";

type Ids = readonly number[];

export interface BoundHead {
  readonly stage: BoundStage;
  readonly readback: Readback;
  readonly width: number;
}

export class PoolingRunner<Head extends string> {
  readonly #programs: Programs<string>;
  readonly #encode: BoundStage;
  readonly #heads: Record<Head, BoundHead>;
  readonly #queue: SubmissionQueue;
  readonly #maxSequences: number;

  constructor(programs: Programs<string>, encode: BoundStage, heads: Record<Head, BoundHead>) {
    this.#programs = programs;
    this.#encode = encode;
    this.#heads = heads;
    this.#queue = new SubmissionQueue(programs.executor.device, programs.pacer);
    // Recurrent state would run on into the next sequence, and longrope's angles depend on a sequence's length.
    const needsOwnPass = (resource: Resource) =>
      resource.kind === "recurrent" || (resource.kind === "rope" && resource.rope.long);
    this.#maxSequences = programs.compiled.resources.some(needsOwnPass) ? 1 : MAX_SEQUENCES;
  }

  /** A row of the head's output for each sequence. Each has at least one token, and fits the context. */
  async run(head: Head, sequences: Iterable<Ids>, signal?: AbortSignal): Promise<Float32Array[]> {
    const { stage, readback, width } = this.#heads[head];
    const { executor } = this.#programs;
    const stride = 4 * quadsOf(width);
    const passes: Float32Array[][] = [];
    await this.#queue.settle();
    for (const pass of this.#pack(sequences)) {
      await this.#submitEncoder(pass, signal);
      const rows: Float32Array[] = [];
      passes.push(rows);
      const step = { position: 0, tokens: pass.length };
      executor.writeStep(step);
      await this.#queue.submitStep(stage, step, {
        signal,
        async submitLast(record) {
          const values = new Float32Array(await readback.read(record, 4 * stride * pass.length));
          rows.push(...pass.map((_, row) => values.subarray(row * stride, row * stride + width)));
        },
      });
    }
    await this.#queue.finishAll();
    const rows = passes.flat();
    if (rows.every((row) => row.every(Number.isFinite))) return rows;
    const message = "The model's output is not finite: the weights are damaged, or the GPU miscomputed.";
    throw new ShaderLMError("gpu-error", message);
  }

  /** A pass takes sequences while they fit, and while they leave no dispatch too long for this GPU. */
  *#pack(sequences: Iterable<Ids>): Generator<Ids[]> {
    let pass: Ids[] = [];
    let room = 0;
    for (const ids of sequences) {
      if (pass.length === this.#maxSequences || (pass.length > 0 && ids.length > room)) {
        yield pass;
        pass = [];
      }
      if (pass.length === 0)
        room = this.#queue.longestStep(this.#encode, { position: 0, tokens: Infinity }).tokens;
      pass.push(ids);
      room -= ids.length;
    }
    if (pass.length > 0) yield pass;
  }

  async #submitEncoder(pass: readonly Ids[], signal?: AbortSignal): Promise<void> {
    const { executor } = this.#programs;
    const target = this.#encode[0]?.target as Target;
    const lengths = pass.map(({ length }) => length);
    const ids = Uint32Array.from(([] as number[]).concat(...pass));
    const step = { position: 0, tokens: ids.length };
    await executor.reserve(Math.max(...lengths));
    executor.switchRope(ids.length);
    executor.writeStep(step);
    executor.write(tokenIds(target), ids);
    executor.write(spans(target) as Resource, spansOf(lengths));
    executor.write(SEQUENCES, sequencesOf(lengths));
    await this.#queue.submitStep(this.#encode, step, { signal });
  }
}
