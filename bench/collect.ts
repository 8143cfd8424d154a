/** Turns measures into requests, warms the engine up, and takes the samples. */
import {
  concurrencyOf,
  MEASURES,
  type Measure,
  type MeasureName,
  type Samples,
  WARM_UP_MS,
  withPrerequisites,
} from "./measures.ts";
import type { Request } from "./page/contender.ts";
import type { Stopwatch } from "./page/stopwatch.ts";
import type { NextPrompt } from "./prompts.ts";
import { repeatUntilSteady } from "./steady.ts";

interface Collection {
  measures: MeasureName[];
  runs: number;
  nextPrompt: NextPrompt;
  samples: Samples;
}

interface Sample {
  elapsedMs: number;
  /** Includes the untimed requests and the delay before the timed one. */
  totalMs: number;
}

const WARM_UP_DECODE_TOKENS = 16;
/** A short request is noisy, so a run repeats it for this long, unless its preparation reaches the limit. */
const RUN_MS = 100;
const RUN_LIMIT_MS = 600;
/** A cache may keep whole pages only, or recurrent state from a little before a prompt's end. */
const UNCACHED_TAIL_TOKENS = 64;
/** Gives the delays: the fractional parts of its multiples spread evenly, however few are taken. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** Adds to `samples` as it goes, so that a failure keeps what came before it. */
export async function collectSamples(
  time: Stopwatch,
  { measures, runs, nextPrompt, samples }: Collection,
): Promise<void> {
  const names = withPrerequisites(measures);
  if (names.length === 0) return;
  const take = sampler(time, nextPrompt);
  const warmUp = async () => {
    let spentMs = 0;
    for (const measure of names.map((name) => MEASURES[name]))
      spentMs += (await take(shortened(measure))).totalMs;
    return spentMs;
  };

  // The first pass compiles shaders while the GPU idles, so it does not count towards the warm-up.
  await warmUp();
  for (let spentMs = 0; spentMs < WARM_UP_MS; ) spentMs += await warmUp();
  for (const name of names.filter((name) => concurrencyOf(name) > 1)) {
    await repeatUntilSteady(async () => (await take(MEASURES[name])).totalMs);
  }

  // Measures take turns, so that a drift in the machine touches them all alike.
  for (let run = 0; run < runs; run++) {
    for (const name of names) {
      for (let [timedMs, spentMs] = [0, 0]; timedMs < RUN_MS && spentMs < RUN_LIMIT_MS; ) {
        const { elapsedMs, totalMs } = await take(MEASURES[name]);
        samples[name] = [...(samples[name] ?? []), elapsedMs];
        timedMs += elapsedMs;
        spentMs += totalMs;
      }
    }
  }
}

/** A measure for warming up. It has no background request, since a shortened one might end too soon. */
function shortened(measure: Measure): Measure {
  return {
    ...measure,
    decodeTokens: Math.min(measure.decodeTokens, WARM_UP_DECODE_TOKENS),
    background: undefined,
  };
}

function sampler(time: Stopwatch, nextPrompt: NextPrompt): (measure: Measure) => Promise<Sample> {
  let delays = 0;
  return async (measure) => {
    const { promptTokens, decodeTokens, sampling, schema, asChat, primedTokens, background } = measure;
    const requests: Request[] = Array.from({ length: measure.requests ?? 1 }, () => ({
      ...nextPrompt(promptTokens, Boolean(schema || asChat)),
      newTokens: decodeTokens + 1,
      sampling,
      schema,
      asChat,
    }));

    let untimedMs = 0;
    const [first] = requests;
    if (first && primedTokens) {
      const { requestsBetween = 0 } = measure;
      const primer = { prompt: first.prompt.slice(0, primedTokens), cached: first.cached };
      const others = Array.from({ length: requestsBetween }, () => nextPrompt(primedTokens, asChat));
      for (const prompt of [primer, ...others]) {
        untimedMs += (await time({ requests: [{ ...prompt, newTokens: 1, asChat }] })).elapsedMs;
      }
      // Whether the cache outlasts other requests is what is measured, and so is not assumed.
      first.cached = {
        least: requestsBetween > 0 ? 0 : primedTokens - UNCACHED_TAIL_TOKENS,
        most: primedTokens,
      };
    }

    const delayMs = background ? background.maxDelayMs * ((++delays * GOLDEN_RATIO) % 1) : 0;
    const backgroundRequest = background && {
      ...nextPrompt(promptTokens, Boolean(background.schema)),
      newTokens: background.newTokens,
      schema: background.schema,
    };
    const { elapsedMs } = await time({ requests, background: backgroundRequest, delayMs });
    return { elapsedMs, totalMs: untimedMs + delayMs + elapsedMs };
  };
}
