/** The results file. It keeps raw times; `figureOf` turns them into figures. */
import type { Samples } from "./measures.ts";
import type { Accuracy } from "./page/accuracy.ts";
import type { EngineName } from "./page/index.ts";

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
  samplesMs: Samples;
  replies?: { reply: string; expected?: string }[];
  error?: string;
  /** The first warnings and errors on the page's console. */
  console: string[];
}
