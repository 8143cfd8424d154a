/** The chat page with the real engine, where a software GPU takes minutes: a published model, and long runs. */

import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import {
  button,
  changeSettings,
  converse,
  figuresOf,
  loadModel,
  startSite,
  waitFor,
} from "../../demo/testing/site.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { startHub } from "../support/stand-in-hub.ts";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
// Greedy replies of transformers 5.27 in float32. Each token leads the next best by a logit or more.
// Without the first turn before it, the model only repeats the second question.
const TURNS = {
  "What is the capital of France?": "The capital of France is Paris.",
  "And of Italy?": "The capital of Italy is Rome.",
};

let site, hub;
beforeAll(async () => {
  site = await startSite("real");
  hub = await startHub({
    [MODEL]: await cachedModel(MODEL),
    "tiny/mistral": join(import.meta.dirname, "../fixtures/mistral"),
  });
  return () => Promise.all([site.close(), hub.close()]);
});

test("the first suggested model gives transformers' replies", async () => {
  const page = await site.visit(`?hub=${hub.url}`);
  await button(page, "Check the size").click();
  await page.getByText("269 MB to download").waitFor();
  // A wrong model would ramble for minutes without the limit.
  await changeSettings(page, {
    "System prompt": "You are a helpful assistant.",
    Temperature: "0",
    "Token limit": "24",
  });
  await loadModel(page);
  expect(await page.locator("#model-facts").textContent()).toMatch(/^q8/);
  for (const [question, answer] of Object.entries(TURNS)) {
    const turn = await converse(page, question);
    expect(await turn.locator(".reply").textContent()).toBe(answer);
    expect(await figuresOf(turn)).toMatch(/^[\d.,]+ tokens\/s · 8 tokens/);
  }
});

test("a long chat drops its oldest turn, a schema holds a reply, and the benchmark runs", async () => {
  const page = await site.visit(`?hub=${hub.url}&model=tiny/mistral`);
  await changeSettings(page, { "Context length": "48", "Token limit": "8", "JSON schema": '{"const": 7}' });
  await loadModel(page);
  const first = await converse(page, "First");
  expect(JSON.parse(await first.locator("pre").textContent())).toBe(7);
  expect(await (await converse(page, "Second")).locator(".dropped").textContent()).toContain(
    "oldest 2 messages",
  );

  await button(page, "Benchmark").click();
  await button(page, "Run benchmark").click();
  await waitFor(page, page.getByText("Decode: time per kernel"));
  expect(await page.getByRole("table").first().textContent()).toMatch(/attention/i);
});
