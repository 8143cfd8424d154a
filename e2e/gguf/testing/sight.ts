/** Holds a reply about images against a reference that e2e/reference/images.py, or a script like it, wrote. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine } from "shaderlm";
import { expect, onTestFinished } from "vitest";
import { relativeError } from "../../accuracy/distances.ts";
import { readBytes, splitRows } from "../../accuracy/fixtures.ts";
import { MAX_RELATIVE_ERROR } from "../../accuracy/testing/tiny-models.ts";

export const IMAGE_FIXTURES = join(import.meta.dirname, "../../images/fixtures");
export const PROJECTORS = join(import.meta.dirname, "../fixtures/projectors");
const TOP = 20;

export async function exactEngine(source, options = {}) {
  const engine = await createEngine(source, { quantization: "none", kernels: "portable", ...options });
  onTestFinished(() => engine.dispose());
  return engine;
}

export const sayHello = (engine) =>
  engine.chat.completions.create({ messages: [{ role: "user", content: "Hello" }], max_tokens: 1 });

function withImage(part) {
  if (!part.image_url) return part;
  return { ...part, image_url: { url: new Blob([readFileSync(join(IMAGE_FIXTURES, part.image_url.url))]) } };
}

/** `folder` holds reference.json and high.bin. A chat shows only the best logits of each step, less their log-sum-exp. */
export async function expectReplyOf(folder, engine) {
  const { messages, high } = JSON.parse(readFileSync(join(folder, "reference.json"), "utf8"));
  const { choices, usage } = await engine.chat.completions.create({
    messages: messages.map(({ role, content }) => ({ role, content: content.map?.(withImage) ?? content })),
    temperature: 0,
    max_tokens: high.replyIds.length,
    logprobs: true,
    top_logprobs: TOP,
  });
  const steps = choices[0].logprobs.content;
  expect(usage.prompt_tokens).toBe(high.promptIds.length);
  expect(steps.flatMap(({ bytes }) => bytes)).toEqual(high.replyIds);
  const rows = splitRows(new Float32Array(readBytes(join(folder, "high.bin"))), steps.length);
  for (const [step, logits] of rows.entries()) {
    const total = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0));
    const best = [...logits].sort((a, b) => b - a).slice(0, TOP);
    const own = steps[step].top_logprobs.map(({ logprob }) => logprob + total);
    expect(relativeError(own, best), `step ${step}`).toBeLessThanOrEqual(MAX_RELATIVE_ERROR);
  }
}
