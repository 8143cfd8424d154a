/** What is timed, and how times become speeds. */
import type { Request, Sampling } from "./page/contender.ts";

export interface Measure {
  title: string;
  promptTokens: number;
  /** Tokens after the first, which belongs to prefill. */
  decodeTokens: number;
  sampling?: Sampling;
  schema?: Request["schema"];
  /** A request for this much of the prompt goes first, untimed, and leaves it in the cache. */
  primedTokens?: number;
  /** This many other requests of `primedTokens` follow the priming one, untimed. */
  requestsBetween?: number;
  asChat?: boolean;
  /** This many requests go at once, and the figure is all their new tokens over the whole time. */
  requests?: number;
  /** A request that is already streaming. The timed ones follow its first token by up to `maxDelayMs`. */
  background?: Pick<Request, "newTokens" | "schema"> & { maxDelayMs: number };
  /** The figure is the request's time, and not a speed. */
  isLatency?: boolean;
}

const LONG_TOKENS = 16_384;
const DECODE = { promptTokens: 512, decodeTokens: 256 };
const SHORT = { promptTokens: 32, decodeTokens: 0, isLatency: true };
const FOLLOW_UP = { promptTokens: 2032, primedTokens: 2000, decodeTokens: 0, asChat: true, isLatency: true };
export const CONCURRENT = { promptTokens: 128, decodeTokens: 255 };

/** A schema whose reply cannot end in time. Its strings have a `maxLength`, so nearly every token needs a new mask. */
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
  "first-token": { title: "32 tokens, ms", ...SHORT },
  "follow-up": { title: "32 more after 2,000, ms", ...FOLLOW_UP },
  "follow-up-interleaved": { title: "The same, 3 chats between, ms", ...FOLLOW_UP, requestsBetween: 3 },
  "first-token-busy": {
    title: "32 tokens during a reply, ms",
    ...SHORT,
    background: { newTokens: 2000, maxDelayMs: 100 },
  },
  "concurrent-1": { title: "1 at once", ...CONCURRENT, requests: 1 },
  "concurrent-2": { title: "2 at once", ...CONCURRENT, requests: 2 },
  "concurrent-4": { title: "4 at once", ...CONCURRENT, requests: 4 },
  "concurrent-8": { title: "8 at once", ...CONCURRENT, requests: 8 },
  "concurrent-16": { title: "16 at once", ...CONCURRENT, requests: 16 },
  "concurrent-constrained": {
    title: "7 beside a JSON schema",
    ...CONCURRENT,
    requests: 7,
    background: { newTokens: 256, schema: RECORDS, maxDelayMs: 0 },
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

/** The default measures. Those of 16,384 tokens run only when they are named. */
export const USUAL_MEASURES = MEASURE_NAMES.filter((name) => MEASURES[name].promptTokens < LONG_TOKENS);

/** The wall-clock time of each request, or of each set of requests that went at once. */
export type Samples = Partial<Record<MeasureName, number[]>>;

interface Spread {
  median: number;
  lowest: number;
  highest: number;
}

/** An idle GPU drops its clock, and takes about this long under load to raise it. */
export const WARM_UP_MS = 500;

/** How many requests the engine has at one time. */
export function concurrencyOf(name: MeasureName): number {
  const { requests = 1, background } = MEASURES[name];
  return requests + (background ? 1 : 0);
}

/** Decode is what a request takes beyond its first token, which `prefill-512` times. */
function subtractsPrefill(name: MeasureName): boolean {
  const { decodeTokens, primedTokens, requests } = MEASURES[name];
  return decodeTokens > 0 && !primedTokens && !requests;
}

/** These measures and those that their figures need, in the order of the table. */
export function withPrerequisites(measures: MeasureName[]): MeasureName[] {
  return MEASURE_NAMES.filter(
    (name) => measures.includes(name) || (name === "prefill-512" && measures.some(subtractsPrefill)),
  );
}

/** Tokens a second, or for a latency milliseconds. */
export function figureOf(samples: Samples, name: MeasureName): Spread | undefined {
  const { promptTokens, decodeTokens, requests, isLatency } = MEASURES[name];
  if (isLatency) return spread(samples[name]);
  const firstTokenMs = subtractsPrefill(name) ? spread(samples["prefill-512"])?.median : 0;
  if (firstTokenMs === undefined) return undefined;
  const tokens = requests ? requests * (decodeTokens + 1) : decodeTokens || promptTokens;
  return spread(samples[name]?.map((elapsedMs) => (1000 * tokens) / (elapsedMs - firstTokenMs)));
}

export function spread(values: number[] = []): Spread | undefined {
  return values.length === 0 ? undefined : spreadOfSome(values);
}

/** As `spread`, for a list that is not empty. */
export function spreadOfSome(values: number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  const median = middle.reduce((a, b) => a + b) / middle.length;
  return { median, lowest: Math.min(...values), highest: Math.max(...values) };
}
