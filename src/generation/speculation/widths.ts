/** Chooses how many rows each sequence of a step gets, for the most tokens a second. */
import type { Forecast } from "./forecast.ts";

/** Drafts start only if they promise this much more speed, and then go on for as long as they promise any. */
const MIN_GAIN = 1.1;

export interface Choice {
  /** The rows of the program, and those of each sequence. */
  readonly rows: number;
  readonly widths: readonly number[];
}

interface Situation {
  /** For each sequence, or undefined if it cannot draft. */
  readonly forecasts: readonly (Pick<Forecast, "tokensPerStep"> | undefined)[];
  /** The programs to choose from, in rising order. At least one has a row for each sequence. */
  readonly rowCounts: readonly number[];
  readonly isDrafting: boolean;
  stepTime(rows: number): number;
}

export function chooseWidths({ forecasts, rowCounts, isDrafting, stepTime }: Situation): Choice {
  const usable = rowCounts.filter((rows) => rows >= forecasts.length);
  const widths = forecasts.map(() => 1);
  let [used, tokens] = [widths.length, widths.length];
  let best = { rows: usable[0] as number, widths: [...widths] };
  let bestSpeed = ((isDrafting ? 1 : MIN_GAIN) * tokens) / stepTime(best.rows);
  for (const rows of usable) {
    // Greedily hands spare rows to the sequence that gains the most tokens per row.
    while (used < rows) {
      let offer = { index: 0, extra: 0, gain: 0 };
      for (const [index, forecast] of forecasts.entries()) {
        const width = widths[index] as number;
        for (let extra = 1; forecast && extra <= rows - used; extra++) {
          const gain = (forecast.tokensPerStep(width + extra) - forecast.tokensPerStep(width)) / extra;
          if (gain > offer.gain) offer = { index, extra, gain };
        }
      }
      if (offer.extra === 0) break;
      widths[offer.index] = (widths[offer.index] as number) + offer.extra;
      used += offer.extra;
      tokens += offer.gain * offer.extra;
    }
    const speed = tokens / stepTime(rows);
    if (speed > bestSpeed) [best, bestSpeed] = [{ rows, widths: [...widths] }, speed];
  }
  return best;
}
