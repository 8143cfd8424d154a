/**
 * Sizes submissions by measured GPU time. A submission must outlast the round trip to the GPU, or the GPU idles.
 * It must also be short, or tokens come in bursts, an abort comes late and the OS's watchdog resets the GPU.
 */
import type { Device } from "../gpu/device.ts";

const WORK = {
  /** In steps. */
  decode: { targetMs: 8, firstUnits: 1 },
  /** In floating-point operations. */
  prefill: { targetMs: 20, firstUnits: 4e9 },
};

/** A dispatch cannot be split, and Windows resets a GPU that is busy with one for two seconds. */
const MAX_DISPATCH_MS = 200;

/** A new prompt waits for the chunk that is under way. */
const MAX_CHUNK_MS = 2000;

/** The decay of the moving average: how much of the past it keeps at each new measurement. */
const MEMORY = 0.7;

export class Pacer {
  roundTripMs = 0;
  readonly #measured = { decode: { units: 0, ms: 0 }, prefill: { units: 0, ms: 0 } };
  #lastDoneAt = 0;

  /** Measures how long an idle GPU takes to answer. Some browsers poll only every 100 ms. */
  async calibrate(device: Device): Promise<void> {
    const times: number[] = [];
    while (times.length < 3) {
      const start = performance.now();
      await device.run(() => {});
      times.push(performance.now() - start);
    }
    this.roundTripMs = times.sort((a, b) => a - b)[1] ?? 0;
  }

  /** How much work the next submission should hold: `targetMs` of it, or a round trip if that is longer. */
  budget(work: keyof typeof WORK, targetMs = WORK[work].targetMs): number {
    const { firstUnits } = WORK[work];
    const { units, ms } = this.#measured[work];
    return ms > 0 ? (Math.max(targetMs, this.roundTripMs) * units) / ms : firstUnits;
  }

  /** The most floating-point operations that one dispatch of prefill should do. */
  dispatchLimit(): number {
    const { targetMs, firstUnits } = WORK.prefill;
    const { units, ms } = this.#measured.prefill;
    return MAX_DISPATCH_MS * (ms > 0 ? units / ms : firstUnits / targetMs);
  }

  /** The most floating-point operations that a chunk of a prompt should take. */
  chunkLimit(): number {
    return this.#measured.prefill.ms > 0 ? this.budget("prefill", MAX_CHUNK_MS) : Infinity;
  }

  /** Times a submission that was just made: from now, or from the end of the one before it. */
  async measure<Result>(
    work: keyof typeof WORK,
    units: number,
    done: Promise<Result>,
    onTime?: (ms: number) => void,
  ): Promise<Result> {
    const submittedAt = performance.now();
    const result = await done;
    const now = performance.now();
    const ms = now - Math.max(submittedAt, this.#lastDoneAt);
    const measured = this.#measured[work];
    measured.units = MEMORY * measured.units + units;
    measured.ms = MEMORY * measured.ms + ms;
    this.#lastDoneAt = now;
    onTime?.(ms);
    return result;
  }
}
