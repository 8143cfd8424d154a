/** What is timed, in what order, and how times become speeds. */
import type { Request, Sampling } from "./page/contender.ts";
import { CHARACTER_TOKENS } from "./vocabulary.ts";

interface Measure {
  title: string;
  promptTokens: number;
  /** Tokens after the first, which belongs to prefill. */
  decodeTokens: number;
  sampling?: Sampling;
  schema?: Request["schema"];
  /** A request for this much of the prompt goes first, untimed, and leaves it in the cache. */
  primedTokens?: number;
  asChat?: boolean;
  /** The figure is the request's time, and not a speed. */
  isLatency?: boolean;
}

const LONG_TOKENS = 16_384;
const DECODE = { promptTokens: 512, decodeTokens: 256 };

/** Too long to end. Its strings are counted, so that nearly every token needs a mask of its own. */
const RECORDS = {
  type: "array",
  minItems: 1000,
  items: {
    type: "object",
    properties: { name: { type: "string", maxLength: 60 }, count: { type: "integer", maximum: 999 } },
    required: ["name", "count"],
  },
};

const DEFINITIONS = {
  decode: { title: "Decode", ...DECODE },
  sampled: {
    title: "Decode, sampled",
    ...DECODE,
    sampling: { temperature: 0.7, top_k: 40, top_p: 0.9, repetition_penalty: 1.1 },
  },
  "top-p": { title: "Decode, top-p", ...DECODE, sampling: { temperature: 1, top_p: 0.9 } },
  constrained: { title: "Decode, JSON schema", ...DECODE, schema: RECORDS },
  "prefill-512": { title: "Prefill 512", promptTokens: 512, decodeTokens: 0 },
  "prefill-2048": { title: "Prefill 2,048", promptTokens: 2048, decodeTokens: 0 },
  "first-token": { title: "32 tokens, ms", promptTokens: 32, decodeTokens: 0, isLatency: true },
  "follow-up": {
    title: "32 more after 2,000, ms",
    promptTokens: 2032,
    primedTokens: 2000,
    decodeTokens: 0,
    asChat: true,
    isLatency: true,
  },
  "prefill-16k": { title: "Prefill 16,384", promptTokens: LONG_TOKENS, decodeTokens: 0 },
  "decode-16k": {
    title: "Decode after 16,384",
    promptTokens: LONG_TOKENS,
    primedTokens: LONG_TOKENS,
    decodeTokens: 256,
  },
};

export type MeasureName = keyof typeof DEFINITIONS;
export const MEASURES: Record<MeasureName, Measure> = DEFINITIONS;
export const MEASURE_NAMES = Object.keys(MEASURES) as MeasureName[];

/** Those of a long context run only when they are named. */
export const USUAL_MEASURES = MEASURE_NAMES.filter((name) => MEASURES[name].promptTokens < LONG_TOKENS);

/** The wall-clock time of each request. */
export type Samples = Partial<Record<MeasureName, number[]>>;

export interface Spread {
  median: number;
  lowest: number;
  highest: number;
}

/** An idle GPU drops its clock, and takes about this long under load to raise it. */
export const WARM_UP_MS = 500;
const WARM_UP_DECODE_TOKENS = 16;
/** A short request is noisy, so a run repeats it for this long. */
const RUN_MS = 100;

/** Adds to `samples` as it goes, so that a failure keeps what came before it. */
export async function collectSamples(
  timeMs: (request: Request) => Promise<number>,
  { measures, runs, samples }: { measures: MeasureName[]; runs: number; samples: Samples },
): Promise<void> {
  // Decode is what a request takes beyond its first token, so it needs that time too.
  const decodes = measures.some((name) => MEASURES[name].decodeTokens > 0 && !MEASURES[name].primedTokens);
  const names = MEASURE_NAMES.filter(
    (name) => measures.includes(name) || (decodes && name === "prefill-512"),
  );
  const nextPrompt = freshPrompts();
  const time = async ({ promptTokens, primedTokens, decodeTokens, sampling, schema, asChat }: Measure) => {
    const prompt = nextPrompt(promptTokens);
    if (primedTokens) await timeMs({ prompt: prompt.slice(0, primedTokens), newTokens: 1, asChat });
    return timeMs({ prompt, newTokens: decodeTokens + 1, sampling, schema, asChat, primedTokens });
  };
  const warmUp = async () => {
    let spentMs = 0;
    for (const measure of names.map((name) => MEASURES[name])) {
      spentMs += await time({
        ...measure,
        decodeTokens: Math.min(measure.decodeTokens, WARM_UP_DECODE_TOKENS),
      });
    }
    return spentMs;
  };

  if (names.length === 0) return;
  // The first pass compiles shaders while the GPU idles, so it does not count towards the warm-up.
  await warmUp();
  for (let spentMs = 0; spentMs < WARM_UP_MS; ) spentMs += await warmUp();

  // Measures take turns, so that a drift in the machine touches them all alike.
  for (let run = 0; run < runs; run++) {
    for (const name of names) {
      for (let spentMs = 0; spentMs < RUN_MS; ) {
        const elapsedMs = await time(MEASURES[name]);
        samples[name] = [...(samples[name] ?? []), elapsedMs];
        spentMs += elapsedMs;
      }
    }
  }
}

/** Seeded random prompts. Each starts with another token than the last, so they share no prefix. */
function freshPrompts(): (length: number) => number[] {
  let [count, state] = [0, 1];
  const random = () => {
    state = (state * 48271) % 0x7fffffff;
    return state;
  };
  return (length) =>
    Array.from({ length }, (_, index) => (index === 0 ? count++ : random()) % CHARACTER_TOKENS);
}

/** Tokens a second, or for a latency milliseconds. */
export function figureOf(samples: Samples, name: MeasureName): Spread | undefined {
  const { promptTokens, decodeTokens, primedTokens, isLatency } = MEASURES[name];
  if (isLatency) return spread(samples[name]);
  const firstTokenMs = decodeTokens > 0 && !primedTokens ? spread(samples["prefill-512"])?.median : 0;
  if (firstTokenMs === undefined) return undefined;
  return spread(
    samples[name]?.map((elapsedMs) => (1000 * (decodeTokens || promptTokens)) / (elapsedMs - firstTokenMs)),
  );
}

function spread(values: number[] = []): Spread | undefined {
  if (values.length === 0) return undefined;
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  const median = middle.reduce((a, b) => a + b) / middle.length;
  return { median, lowest: Math.min(...values), highest: Math.max(...values) };
}
