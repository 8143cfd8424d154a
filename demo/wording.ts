/** Numbers and errors as the page words them. */

import type { EngineInfo } from "shaderlm";

export function formatBytes(bytes: number): string {
  if (bytes >= 999.5e6) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 999.5e3 ? `${Math.round(bytes / 1e6)} MB` : `${Math.round(bytes / 1e3)} kB`;
}

export function formatDuration(ms: number): string {
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  if (ms < 1000) return `${formatNumber(ms, 10)} ms`;
  return ms < 90_000 ? `${formatNumber(ms / 1000, 10)} s` : `${Math.round(ms / 60_000)} min`;
}

/** With one decimal below `wholeFrom`. */
export function formatNumber(value: number, wholeFrom = 100): string {
  return value.toLocaleString("en", { maximumFractionDigits: value < wholeFrom ? 1 : 0 });
}

export function count(amount: number, noun: string): string {
  return `${formatNumber(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Short facts on one line, which breaks only between them. Empty ones are left out. */
export function joinFacts(facts: string[]): string {
  const unbroken = facts.filter(Boolean).map((fact) => fact.replaceAll(" ", "\u00a0"));
  return unbroken.join("\u00a0· ");
}

export function nameOfGpu({ description, vendor, architecture }: EngineInfo["adapter"]): string {
  return description || `${vendor} ${architecture}`.trim() || "an unnamed GPU";
}

/** Says so if a model has less context than the visitor asked for. */
export function cappedContext(wanted: { contextLength?: number }, model: { contextLength: number }) {
  if ((wanted.contextLength ?? 0) <= model.contextLength) return undefined;
  return `The context is capped at this model's limit, ${count(model.contextLength, "token")}.`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
