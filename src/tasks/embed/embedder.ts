/**
 * Packs sequences into passes, and reads back a pooled vector for each. It takes the sequences one by one,
 * so that whoever makes them works while the GPU runs the passes before.
 */
import type { Step } from "../../../kernels/launch.ts";
import { MAX_SEQUENCES } from "../../../kernels/pool/pool.ts";
import { type Resource, spans, tokenIds } from "../../../kernels/resources.ts";
import { spansOf } from "../../../kernels/shared/spans.ts";
import type { CompiledBase } from "../../compiler/compile.ts";
import { SUBMISSIONS_IN_FLIGHT } from "../../compiler/fit.ts";
import { ShaderLMError } from "../../error.ts";
import { Readback } from "../../gpu/readback.ts";
import { type Dispatch, type Executor, recordPass } from "../../runtime/executor.ts";
import type { Pacer } from "../../runtime/pacer.ts";
import { type Prefill, programFor, shortened, submissionsOf, submit } from "../../runtime/submissions.ts";

export interface CompiledEmbedder extends CompiledBase {
  /** The pooled rows. */
  readonly streamed: Resource;
  readonly vocabularySize: number;
}

type Ids = readonly number[];

export class Embedder {
  readonly #compiled: CompiledEmbedder;
  readonly #executor: Executor;
  readonly #programs: Prefill;
  readonly #pacer: Pacer;
  /** They take turns, and there is one for each submission in flight. */
  readonly #readbacks: Readback[];
  readonly #maxSequences: number;

  constructor(
    { compiled, executor, prefill }: { compiled: CompiledEmbedder; executor: Executor; prefill: Prefill },
    pacer: Pacer,
  ) {
    const pooled = executor.bufferOf(compiled.streamed);
    this.#compiled = compiled;
    this.#executor = executor;
    this.#programs = prefill;
    this.#pacer = pacer;
    this.#readbacks = Array.from(
      { length: SUBMISSIONS_IN_FLIGHT },
      () => new Readback(executor.device, pooled),
    );
    // Recurrent state would run on into the next sequence, and longrope's angles depend on a sequence's length.
    const needsOwnPass = (resource: Resource) =>
      resource.kind === "recurrent" || (resource.kind === "rope" && resource.rope.long);
    this.#maxSequences = compiled.resources.some(needsOwnPass) ? 1 : MAX_SEQUENCES;
  }

  async embed(sequences: Iterable<Ids>, signal?: AbortSignal): Promise<Float32Array[]> {
    const vectors: Float32Array[] = [];
    const inFlight: Promise<Float32Array[] | undefined>[] = [];
    const finishOldest = async () => vectors.push(...((await inFlight.shift()) ?? []));
    try {
      for (const pass of this.#pack(sequences)) {
        const step = this.#feed(pass);
        const program = programFor(this.#programs, step);
        for (const { batch, flops } of submissionsOf(program, step, this.#pacer)) {
          if (inFlight.length === SUBMISSIONS_IN_FLIGHT) await finishOldest();
          signal?.throwIfAborted();
          const done =
            batch.at(-1) === program.at(-1)
              ? this.#submitLast(batch, step, pass.length)
              : submit(this.#executor.device, batch, step);
          const measured = this.#pacer.measure<Float32Array[] | undefined>("prefill", flops, done);
          // A failure surfaces when the submission's turn comes.
          measured.catch(() => {});
          inFlight.push(measured);
        }
      }
      while (inFlight.length > 0) await finishOldest();
      return vectors;
    } finally {
      // The next request needs the readbacks.
      await Promise.allSettled(inFlight);
    }
  }

  /** A pass takes sequences while they fit, and while they leave no dispatch too long for this GPU. */
  *#pack(sequences: Iterable<Ids>): Generator<Ids[]> {
    let pass: Ids[] = [];
    let tokens = 0;
    let room = 0;
    const longest = { position: 0, tokens: this.#compiled.target.chunkTokens };
    for (const ids of sequences) {
      if (pass.length === this.#maxSequences || (pass.length > 0 && tokens + ids.length > room)) {
        yield pass;
        [pass, tokens] = [[], 0];
      }
      if (pass.length === 0) room = shortened(this.#programs, longest, this.#pacer).tokens;
      pass.push(ids);
      tokens += ids.length;
    }
    if (pass.length > 0) yield pass;
  }

  #feed(pass: readonly Ids[]): Step {
    const { target } = this.#compiled;
    const executor = this.#executor;
    const ids = Uint32Array.from(([] as number[]).concat(...pass));
    const step = { position: 0, tokens: ids.length };
    executor.switchRope(ids.length);
    executor.writeStep(step);
    executor.write(tokenIds(target), ids);
    executor.write(spans(target) as Resource, spansOf(pass.map(({ length }) => length)));
    return step;
  }

  /** Gives the first `count` pooled rows, as the batch leaves them. */
  async #submitLast(batch: readonly Dispatch[], step: Step, count: number): Promise<Float32Array[]> {
    const record = (encoder: GPUCommandEncoder) => recordPass(encoder, batch, [step]);
    const readback = this.#readbacks.shift() as Readback;
    this.#readbacks.push(readback);
    const width = this.#compiled.streamed.bytes / MAX_SEQUENCES / 4;
    const values = new Float32Array(await readback.read(record, 4 * count * width));
    if (!values.every(Number.isFinite)) {
      const message = "An embedding is not finite: the weights are damaged, or the GPU miscomputed.";
      throw new ShaderLMError("gpu-error", message);
    }
    return Array.from({ length: count }, (_, row) => values.subarray(row * width, (row + 1) * width));
  }
}
