/** The results file. It keeps raw times; `figureOf` turns them into figures. */
import type { BatchAgreement } from "./batch-agreement.ts";
import type { EngineName } from "./engines.ts";
import type { MeasureName, Samples } from "./measures.ts";
import type { Accuracy } from "./page/accuracy.ts";
import type { Comparisons, SpeculationName } from "./speculation.ts";

export interface Results {
  date: string;
  chromium: { version: string; flags: string[]; unsafe: boolean };
  adapter: { name: string; features: string[] };
  trials: Trial[];
}

/** One engine on one model. A trial that failed keeps what it had measured by then. */
export interface Trial {
  model: string;
  engine: EngineName;
  engineOptions: Record<string, unknown>;
  loadMs?: number;
  info?: Record<string, unknown>;
  accuracy?: Accuracy;
  batches?: BatchAgreement;
  /** The largest error, against transformers, in the log probabilities of concurrent requests. */
  logprobError?: number;
  samplesMs: Samples;
  /** The part of each concurrent sample that is not prefill, from an engine that keeps them apart. */
  decodeSamplesMs?: Samples;
  speculation?: Comparisons;
  /** Asked for, but beyond this engine. */
  notMeasured: (MeasureName | SpeculationName)[];
  replies?: { reply: string; expected?: string }[];
  error?: string;
  /** The first warnings and errors on the page's console. */
  console: string[];
}
