/** How long a decode step of each program takes on this GPU, as measured, or else as guessed from another program. */
import { ROW_COUNTS } from "../capacity.ts";

/** What a row adds to a step, as a share of a step of one row, where that is cheapest: a dense model on a large GPU. */
const ROW_COST = 0.1;
/** How much of its past a program's time keeps at each measurement. */
const MEMORY = 0.8;
/**
 * At each burst, the time of a program that is not in use moves this far towards the least that it could be. So one
 * that was measured at a bad moment, or at a longer context, is tried again.
 */
const DRIFT = 0.005;
/** A burst counts as at most this many times as long as expected, since the page may have stalled meanwhile. */
const MAX_SURPRISE = 3;
/** A guess counts as a measurement of this many steps. */
const GUESSED_STEPS = 4;

const guessFor = (rows: number) => 1 + ROW_COST * (rows - 1);

export class StepTimes {
  readonly #times = new Map<number, { stepMs: number; steps: number; isMeasured: boolean }>();

  /** Only the ratios between row counts have a meaning. */
  of(rows: number): number {
    return this.#times.get(rows)?.stepMs ?? guessFor(rows);
  }

  record(rows: number, { steps, ms }: { steps: number; ms: number }): void {
    // A coarse clock may show no time at all, which cannot start an average.
    if (ms <= 0 && !this.#times.get(rows)?.isMeasured) return;
    const before = this.#times.get(rows) ?? { stepMs: 0, steps: 0, isMeasured: false };
    const mostMs = before.isMeasured ? MAX_SURPRISE * steps * before.stepMs : Infinity;
    const kept = MEMORY * before.steps;
    const stepMs = (kept * before.stepMs + Math.min(ms, mostMs)) / (kept + steps);
    for (const other of ROW_COUNTS) {
      const guessMs = (stepMs * guessFor(other)) / guessFor(rows);
      const leastMs = Math.min(guessMs, (stepMs * other) / rows);
      const time = this.#times.get(other);
      // Where extra rows are expensive, the guess for plain decode is far too high. It drifts too, or it might
      // never be tried.
      if (time && (time.isMeasured || other === 1)) time.stepMs -= DRIFT * Math.max(0, time.stepMs - leastMs);
      else this.#times.set(other, { stepMs: guessMs, steps: GUESSED_STEPS, isMeasured: false });
    }
    this.#times.set(rows, { stepMs, steps: kept + steps, isMeasured: true });
  }
}
