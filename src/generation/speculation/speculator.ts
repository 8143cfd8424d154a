/**
 * Speculative decoding. A step checks a draft in several rows of one sequence. Every row is sampled, and guesses are
 * accepted while they equal the samples, so the reply is the plain one. Drafts are made and accepted on the GPU, and the
 * host only chooses how many rows they get.
 *
 * Another drafter, such as a learned one, would replace `dispatches.draft`, which sets each row's position and guess,
 * and the forecast of how often it is right. Nothing else depends on where guesses come from.
 */
import { draftKernels, PREDICTED, REJECTED } from "../../../kernels/draft/draft.ts";
import { MAX_ROWS } from "../../../kernels/resources.ts";
import type { SamplerKernels } from "../../../kernels/sample/sample.ts";
import type { Dispatch } from "../../runtime/executor.ts";
import type { Programs } from "../../runtime/load.ts";
import { rowsFor } from "../capacity.ts";
import type { DecodePrograms } from "../decode-programs.ts";
import type { RequestJob } from "../request.ts";
import type { Picks } from "../sampler.ts";
import type { Run, Sequence } from "../scheduler.ts";
import { Forecast } from "./forecast.ts";
import { Lookup, predictionRoom } from "./lookup.ts";
import { StepTimes } from "./step-times.ts";
import { chooseWidths } from "./widths.ts";

/** Without a prediction, a program for more rows is compiled only once drafts would have saved this many steps. */
const STEPS_WORTH_COMPILING = 48;

export interface SpeculatorParts extends Programs<string> {
  readonly decode: DecodePrograms;
  readonly kernels: SamplerKernels;
}

export async function createSpeculator(parts: SpeculatorParts): Promise<Speculator> {
  const { lookup, accept } = draftKernels(parts.kernels);
  const [draft, accepting] = (await parts.executor.bind([lookup, accept])) as [Dispatch, Dispatch];
  return new Speculator(parts, { draft, accept: accepting });
}

export class Speculator {
  /** `draft` goes before the forward pass, and `accept` after the sampler. */
  readonly dispatches: Readonly<Record<"draft" | "accept", Dispatch>>;
  readonly #parts: SpeculatorParts;
  readonly #times = new StepTimes();
  readonly #forecasts = new WeakMap<Sequence<RequestJob>, Forecast>();
  readonly #hasText = new WeakSet<Run<RequestJob>>();
  #stepsSaved = 0;

  constructor(parts: SpeculatorParts, dispatches: Speculator["dispatches"]) {
    this.#parts = parts;
    this.dispatches = dispatches;
  }

  /** The rows that each run gets in the next burst. If a program that is not ready would do better, it starts compiling. */
  widthsFor(runs: readonly Run<RequestJob>[]): readonly number[] {
    const { decode } = this.#parts;
    if (runs.length >= MAX_ROWS) return runs.map(() => 1);
    const situation = {
      forecasts: runs.map((run) => this.#forecastOf(run)),
      isDrafting: runs.some(({ guesses }) => guesses > 0),
      stepTime: (rows: number) => this.#times.of(rows),
    };
    if (this.#stepsSaved >= STEPS_WORTH_COMPILING || runs.some((run) => predictionOf(run).length > 0))
      void decode.prepare(chooseWidths({ ...situation, rowCounts: decode.usableRows }).rows);
    return chooseWidths({ ...situation, rowCounts: decode.readyRows }).widths;
  }

  /** Records how long a burst took, with or without drafts. */
  recordTime(rows: number, burst: { steps: number; ms: number }): void {
    // While the program for these rows is not ready, they run in a larger one, whose time would mislead.
    if (this.#parts.decode.readyRows.includes(rowsFor(rows))) this.#times.record(rowsFor(rows), burst);
  }

  /** Gives the GPU a run's text before its first draft. The sampler adds the tokens that the host has not yet seen. */
  writeText(run: Run<RequestJob>): void {
    const lookup = this.#forecasts.get(run.sequence)?.lookup;
    if (!lookup || this.#hasText.has(run)) return;
    this.#hasText.add(run);
    const { executor, compiled, kernels } = this.#parts;
    const { texts } = kernels.buffers;
    const { text, first, promptStart, source } = lookup;
    const start = compiled.options.contextLength - promptStart;
    const offsetBytes = run.sequenceSlot.index * texts.bytes;
    // `Text` in advance.wgsl.
    executor.write(texts, Uint32Array.of(start + first, text.length - source), offsetBytes);
    // An image's keys are negative, and a guess must be a token.
    const tokens = Uint32Array.from(text, (id) => Math.max(id, 0));
    executor.write(texts, tokens, offsetBytes + 8 + 4 * start);
  }

  /** Drops the picks that follow a wrong guess. The picks come row after row, and leave in the reply's order. */
  acceptedOf({ tokens: words, logprobs }: Picks, steps: number): Picks {
    const slots: number[] = [];
    const predicted: NonNullable<Picks["predicted"]> = [];
    for (let step = 0; step < steps; step++) {
      let counts = { accepted: 0, rejected: 0 };
      for (let slot = step; slot < words.length; slot += steps) {
        // The first row has no guess, and so no marks. Another row's guess counts for the last token that was accepted.
        const marks = slot === step ? 0 : (words[slot] as number);
        if (marks & PREDICTED) counts[marks & REJECTED ? "rejected" : "accepted"]++;
        if (marks & REJECTED) continue;
        counts = { accepted: 0, rejected: 0 };
        slots.push(slot);
        predicted.push(counts);
      }
    }
    return {
      tokens: slots.map((slot) => (words[slot] as number) % PREDICTED),
      logprobs: logprobs && slots.flatMap((slot) => logprobs[slot] ?? []),
      predicted,
    };
  }

  /** Undefined for a run with a constraint, whose mask depends on the token before. */
  #forecastOf(run: Run<RequestJob>): Forecast | undefined {
    const { sequence, ids } = run;
    const { generation, prompt } = sequence.job;
    const room = predictionRoom(this.#parts.compiled.options.contextLength);
    if (!generation || generation.constraint || room < 0) return undefined;
    const forecast =
      this.#forecasts.get(sequence) ?? new Forecast(new Lookup(prompt, predictionOf(run).slice(0, room)));
    this.#forecasts.set(sequence, forecast);
    this.#stepsSaved += forecast.follow(ids);
    return forecast;
  }
}

const predictionOf = ({ sequence }: Run<RequestJob>) => sequence.job.generation?.prediction ?? [];
