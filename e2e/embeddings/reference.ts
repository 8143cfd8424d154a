/** The tiny embedders that e2e/reference/embeddings.py writes, with sentence-transformers' vectors. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine, type EngineOptions } from "shaderlm";
import { expect, onTestFinished } from "vitest";
import { relativeError } from "../accuracy/distances.ts";

/** Keys and values are held as f16. */
const MAX_RELATIVE_ERROR = 2e-3;

export const folderOf = (name: string) => join(import.meta.dirname, "fixtures", name);

export function referenceOf(name: string): { texts: string[]; vectors: number[][]; tokenCount: number } {
  return JSON.parse(readFileSync(join(folderOf(name), "reference.json"), "utf8"));
}

/** All the texts go in one request, and so in one pass. */
export async function expectReferenceVectors(name: string, options: EngineOptions): Promise<void> {
  const { texts, vectors, tokenCount } = referenceOf(name);
  const engine = await createEngine(folderOf(name), options);
  onTestFinished(() => engine.dispose());
  const { data, usage } = await engine.embeddings.create({ input: texts });
  expect(usage.prompt_tokens).toBe(tokenCount);
  expect(data.map(({ embedding }) => embedding.length)).toEqual(vectors.map(({ length }) => length));
  for (const [index, vector] of vectors.entries()) {
    const error = relativeError(Float32Array.from(data[index].embedding), Float32Array.from(vector));
    expect(error, `text ${index}`).toBeLessThan(MAX_RELATIVE_ERROR);
  }
}
