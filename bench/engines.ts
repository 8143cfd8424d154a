/** The engines, and the measures that each can take. */
import { concurrencyOf, MEASURE_NAMES, MEASURES, type MeasureName } from "./measures.ts";
import type { BrowserEngineName } from "./page/index.ts";
import type { SpeculationName } from "./speculation.ts";

export type EngineName = BrowserEngineName | "llama.cpp";
export const ENGINE_NAMES: EngineName[] = ["shaderlm", "wllama", "transformers.js", "llama.cpp"];

interface Selection {
  measures: string[];
  /** A real model, in place of the shapes. */
  model?: string;
}

export function canMeasure(engine: EngineName, name: MeasureName, { model }: Selection): boolean {
  const {
    sampling,
    asChat,
    primedTokens,
    isLatency,
    background,
    schema = background?.schema,
  } = MEASURES[name];
  // A real model's chat template would change the prompt's length.
  if (engine === "shaderlm") return !((schema || asChat) && model);
  if (schema || sampling || primedTokens) return false;
  if (engine === "transformers.js") return concurrencyOf(name) === 1;
  // llama.cpp's benchmark programs time the model alone, and serve no requests.
  if (engine === "llama.cpp") return !isLatency;
  return true;
}

/** Prompt lookup needs a model whose replies make sense. */
export function canSpeculate(engine: EngineName, name: SpeculationName, { model }: Selection): boolean {
  return engine === "shaderlm" && (name === "prediction" || model !== undefined);
}

export function measuresFor(engine: EngineName, selection: Selection): MeasureName[] {
  return MEASURE_NAMES.filter(
    (name) => selection.measures.includes(name) && canMeasure(engine, name, selection),
  );
}
