/** The classifiers and rerankers that e2e/reference/scores.py writes, with what transformers gives for them. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Engine } from "shaderlm";
import { expect } from "vitest";

export interface Case {
  input: string | [string, string];
  ids: number[];
  logits: number[];
  label: string;
  probs: number[];
}

/** Keys and values are held as f16. The tiny models' logits are of the order of one. */
export const TINY_TOLERANCE = 5e-3;
export const PUBLISHED_TOLERANCE = 0.02;

export const folderOf = (name: string) => join(import.meta.dirname, "fixtures", name);
const readJson = (path: string) => JSON.parse(readFileSync(folderOf(path), "utf8"));
export const referenceOf = (name: string): { cases: Case[]; byModelCard: Case[] } =>
  readJson(`${name}/reference.json`);
export const PUBLISHED: Record<string, { cases: Case[] }> = readJson("published.json");

export const tokenCountOf = (cases: Case[]) => cases.reduce((sum, { ids }) => sum + ids.length, 0);

export function expectClose(actual: number[], expected: number[], tolerance: number, label: string): void {
  expect(actual, label).toHaveLength(expected.length);
  const worst = Math.max(...expected.map((value, index) => Math.abs(value - actual[index])));
  expect(worst, label).toBeLessThanOrEqual(tolerance);
}

/** All the inputs go in one request, and so in one packed run. */
export async function expectClassified(engine: Engine, cases: Case[], tolerance: number): Promise<void> {
  const { data, usage } = await engine.classify({ input: cases.map(({ input }) => input) });
  expect(usage.prompt_tokens).toBe(tokenCountOf(cases));
  expect(data.map(({ index, label }) => [index, label])).toEqual(
    cases.map(({ label }, index) => [index, label]),
  );
  for (const [index, { probs }] of cases.entries())
    expectClose(data[index].probs, probs, tolerance, `input ${index}`);
}

/** The request for pairs that all have one query. */
export const rerankRequest = (cases: Case[]) => ({
  query: cases[0].input[0],
  documents: cases.map(({ input }) => input[1]),
});

/** Compares logits, which the sigmoid would squeeze together. Gives the largest error. */
export function expectRanked(
  response: Awaited<ReturnType<Engine["rerank"]>>,
  cases: Case[],
  tolerance: number,
): number {
  const expected = cases
    .map(({ logits: [logit] }, index) => ({ index, logit }))
    .sort((a, b) => b.logit - a.logit);
  const logits = response.results.map(({ relevance_score: score }) => Math.log(score / (1 - score)));
  expect(response.usage.prompt_tokens).toBe(tokenCountOf(cases));
  expect(response.results.map(({ index }) => index)).toEqual(expected.map(({ index }) => index));
  expectClose(
    logits,
    expected.map(({ logit }) => logit),
    tolerance,
    "logits",
  );
  return Math.max(...expected.map(({ logit }, rank) => Math.abs(logit - logits[rank])));
}
