/**
 * Decodes the running sequences together, in bursts of steps, and hands each request its tokens. A step leaves its
 * tokens on the GPU, so bursts queue up ahead of readback.
 *
 * A constrained row needs a round trip for each token's mask. Beside unconstrained rows it joins only a burst's first
 * step, and they do not wait for it. If all rows are constrained, the next forward pass is submitted without its sampler,
 * and runs while the last tokens are read back and the masks are made.
 */
import { clamp } from "../../kernels/arithmetic.ts";
import { PICKED_SLOTS } from "../../kernels/sample/sample.ts";
import { ShaderLMError } from "../error.ts";
import type { Readback } from "../gpu/readback.ts";
import type { PrefixCache } from "./prefix-cache.ts";
import type { GenerationPrograms } from "./programs.ts";
import { type Delivery, fail, type RequestJob, type Track } from "./request.ts";
import { isLive, type Obstacle, type Run, type Scheduler } from "./scheduler.ts";
import { mayGain } from "./speculation/on-demand.ts";
import { type Batch, firstPick, pickersOf, rowCountOf, type StepEncoder } from "./step-encoder.ts";

interface Loop {
  readonly cache: PrefixCache;
  readonly scheduler: Scheduler<RequestJob>;
  readonly encoder: StepEncoder;
  readonly track: Track;
}

export class Decoder {
  readonly #programs: GenerationPrograms;
  readonly #loop: Loop;
  readonly #picked: Readback;
  /** A batch whose forward pass is submitted, and whose sampler waits for masks. */
  #unsampled: Batch | undefined;
  #isReadingLogits = false;

  constructor(programs: GenerationPrograms, loop: Loop) {
    this.#programs = programs;
    this.#loop = loop;
    this.#picked = programs.executor.readbackOf(programs.buffers.picked);
  }

  /** While this holds, no sequence may be admitted, and the next call must be to `sampleWithMasks`. */
  get awaitsMasks(): boolean {
    return this.#unsampled !== undefined;
  }

  /** Forgets the work in flight, after it has failed. */
  reset(): void {
    this.#unsampled = undefined;
    this.#isReadingLogits = false;
  }

  /** Submits a burst, and returns how many steps it has. That is zero if no sequence is ready. */
  submitBurst({ isPrefillWaiting }: { isPrefillWaiting: boolean }): number | Obstacle<RequestJob> {
    const { executor, pacer, decode, speculation } = this.#programs;
    const { scheduler, encoder, track } = this.#loop;
    const constrained = scheduler.running.filter(isConstrained).length;
    const masksLater = constrained === scheduler.running.length && constrained <= decode.maxRows;
    const runs = this.#chooseRuns(masksLater);
    if (runs.length === 0) return 0;

    // A burst is short if a first token, a constrained row or a prompt is waiting for its end.
    const hasFirstToken = runs.some(({ position, prefillEnd }) => position === prefillEnd);
    const budget = hasFirstToken
      ? 1
      : pacer.budget("decode", constrained > 0 || isPrefillWaiting ? 0 : undefined);
    const speculator = speculation?.speculator;
    if (speculation && !speculator && runs.some(mayGain)) void speculation.load();
    const widths = speculator?.widthsFor(runs) ?? runs.map(() => 1);
    const steps = clamp(
      Math.round(budget),
      1,
      Math.floor(PICKED_SLOTS / widths.reduce((sum, width) => sum + width)),
    );
    const rows = scheduler.nextBatch(
      new Map(runs.map((run) => [run, isConstrained(run) ? 1 : steps])),
      new Map(runs.map((run, index) => [run, widths[index] ?? 1])),
    );
    if (!Array.isArray(rows)) return rows;
    const [longest] = rows;
    if (!longest) return this.submitBurst({ isPrefillWaiting });

    const forward = (commands: GPUCommandEncoder) => encoder.recordBatch(commands, rows, { forward: true });
    if (!generates(longest.run)) {
      track(runsOf(rows), this.#readLogits(longest.run, forward));
    } else if (masksLater) {
      const { device } = executor;
      track(
        runsOf(rows),
        device.checked(() => void device.submit(forward)),
      );
      this.#unsampled = rows;
    } else {
      // A burst is timed only if no row drops out, since it otherwise runs several programs.
      const onTime = (ms: number) =>
        rows.at(-1)?.steps === longest.steps &&
        speculator?.recordTime(rowCountOf(rows), { steps: longest.steps, ms });
      track(
        runsOf(rows),
        pacer.measure("decode", longest.steps, this.#sample(rows, { forward: true }), onTime),
      );
    }
    return longest.steps;
  }

  /** Returns false if a token that a mask depends on is still in flight. */
  sampleWithMasks(): boolean {
    const rows = this.#unsampled ?? [];
    const live = rows.filter(({ run }) => isLive(run));
    if (live.some(({ run, position }) => position >= run.ids.length)) return false;
    this.#unsampled = undefined;
    const masked = live.filter(({ run }) => this.#prepareMask(run));
    if (masked.length > 0) this.#loop.track(runsOf(rows), this.#sample(rows, { forward: false }));
    return true;
  }

  /** The runs that have waited longest go first. A request for logits decodes alone. */
  #chooseRuns(masksLater: boolean): Run<RequestJob>[] {
    const { decode } = this.#programs;
    const decodable = this.#loop.scheduler.decodable();
    void decode.prepare(decodable.filter(generates).length);
    const ready = decodable.filter((run) => {
      if (!generates(run)) return !this.#isReadingLogits;
      if (!isConstrained(run)) return true;
      const stepsInFlight = run.position + 1 - run.ids.length;
      return masksLater ? stepsInFlight <= 1 : stepsInFlight === 0 && this.#prepareMask(run);
    });
    const [first] = ready;
    return first && !generates(first) ? [first] : ready.filter(generates).slice(0, decode.maxRows);
  }

  #prepareMask({ sequence }: Run<RequestJob>): boolean {
    try {
      sequence.job.picker?.prepareMask();
      return true;
    } catch (error) {
      fail(this.#loop.scheduler, sequence, error);
      return false;
    }
  }

  async #sample(rows: Batch, { forward }: { forward: boolean }): Promise<Delivery> {
    const picked = await this.#picked.read(
      (commands) => this.#loop.encoder.recordBatch(commands, rows, { forward, sample: true }),
      this.#programs.sampler.pickedBytesFor(pickersOf(rows)),
    );
    return () => {
      for (const [index, row] of rows.entries()) {
        try {
          if (isLive(row.run)) this.#deliver(row, picked, firstPick(rows, index));
        } catch (error) {
          fail(this.#loop.scheduler, row.run.sequence, error);
        }
      }
    };
  }

  #deliver(row: Batch[number], picked: ArrayBuffer, first: number): void {
    const { run, steps, width } = row;
    const { scheduler } = this.#loop;
    const { picker, generation, admission, endTokens, resolve } = run.sequence.job;
    if (!picker || !generation || !admission) return;
    const all = picker.read(picked, first, steps * width);
    const picks = (width > 1 && this.#programs.speculation?.speculator?.acceptedOf(all, steps)) || all;
    scheduler.rewindGuesses(row, picks.tokens.length);
    const last = picks.tokens.find((token) => endTokens.has(token) || token >= this.#programs.vocabularySize);
    if (last !== undefined && !endTokens.has(last)) throw this.#notFinite();
    const { tokens, hasEnded } = scheduler.accept(run, picks.tokens);
    for (const token of tokens) if (token !== last) picker.accept(token);
    const logprobs = picks.logprobs?.slice(0, tokens.length);
    const predicted = picks.predicted?.slice(0, tokens.length);
    if (!generation.onBatch({ ...admission, tokens, logprobs, predicted }) && !hasEnded) return;
    scheduler.remove(run.sequence);
    resolve();
  }

  async #readLogits(run: Run<RequestJob>, record: (commands: GPUCommandEncoder) => void): Promise<Delivery> {
    const { executor, buffers, vocabularySize } = this.#programs;
    const { scheduler } = this.#loop;
    this.#isReadingLogits = true;
    const contents = await executor.readbackOf(buffers.logits).read(record, buffers.logits.bytes);
    return () => {
      this.#isReadingLogits = false;
      if (!isLive(run)) return;
      const logits = new Float32Array(contents, 0, vocabularySize);
      if (!logits.every(Number.isFinite)) return fail(scheduler, run.sequence, this.#notFinite());
      scheduler.remove(run.sequence);
      run.sequence.job.resolve(logits);
    };
  }

  /** Invalidates the prefix cache, since the NaN may be in any page that the sequence read, or in a copy of one. */
  #notFinite(): ShaderLMError {
    this.#loop.cache.invalidate();
    return new ShaderLMError(
      "gpu-error",
      "The logits are not finite: the weights are damaged, or the GPU miscomputed.",
    );
  }
}

const runsOf = (rows: Batch) => rows.map(({ run }) => run);
const generates = ({ sequence }: Run<RequestJob>) => sequence.job.generation !== undefined;
const isConstrained = ({ sequence }: Run<RequestJob>) => sequence.job.generation?.constraint !== undefined;
