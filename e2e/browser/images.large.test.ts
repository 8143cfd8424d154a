import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openPage } from "./page.ts";

const page = await openPage({ fixtures: join(import.meta.dirname, "../images/fixtures") });

test.for([true, false])("every kind of url gives the same reply, with worker: %s", async (worker) => {
  const { replies, parts } = await page.evaluate(async (worker) => {
    const parts = new Set();
    const onProgress = ({ part = "text" }) => parts.add(part);
    const options = { worker, onProgress, cache: false, quantization: "none", kernels: "portable" };
    const engine = await createEngine("./fixtures/idefics3/", options);
    const address = "fixtures/wide.png?at=12:00";
    const blob = await (await fetch(address)).blob();
    const base64 = new Uint8Array(await blob.arrayBuffer()).toBase64();
    const replies = [];
    for (const url of [blob, address, `data:image/png;base64,${base64}`, await createImageBitmap(blob)]) {
      const messages = [{ role: "user", content: [{ type: "image_url", image_url: { url } }] }];
      const body = { messages, temperature: 0, max_tokens: 1, logprobs: true, ignore_eos: true };
      const { choices, usage } = await engine.chat.completions.create(body);
      const uncached = usage.prompt_tokens - usage.prompt_tokens_details.cached_tokens;
      replies.push({ logprob: choices[0].logprobs.content[0].logprob, uncached });
    }
    await engine.dispose();
    return { replies, parts: [...parts] };
  }, worker);
  expect(parts).toEqual(["text", "vision"]);
  for (const { logprob } of replies) expect(logprob).toBeCloseTo(replies[0].logprob, 3);
  // A bitmap is known by its pixels, and the others by their bytes.
  expect(replies.map(({ uncached }) => uncached > 1)).toEqual([true, false, false, true]);
});

test("bare base64 is refused, and not sent to the page's server as a path", async () => {
  const base64 = readFileSync(join(import.meta.dirname, "../images/photos/rocket.jpg"), "base64");
  const message = await page.evaluate(async (url) => {
    const engine = await createEngine("./fixtures/idefics3/", { cache: false, kernels: "portable" });
    const messages = [{ role: "user", content: [{ type: "image_url", image_url: { url } }] }];
    const { message } = await engine.chat.completions.create({ messages }).catch((error) => error);
    await engine.dispose();
    return message;
  }, base64);
  expect(message).toMatch(/^messages\[0\]\.content\[0\] looks like bare base64/);
});
