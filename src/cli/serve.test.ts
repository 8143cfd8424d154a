/** What `serve` refuses by default, on tiny checkpoints. */
import { once } from "node:events";
import { request } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../../e2e/support/loopback.ts";
import { runServe } from "./serve.ts";
import { serve } from "./testing/serve.ts";

const SEEING = "./e2e/images/fixtures/idefics3";
const PADDING = " ".repeat(8 * 2 ** 20);
const about = (url) => ({
  messages: [{ role: "user", content: [{ type: "image_url", image_url: { url } }] }],
});

test("a model that sees fetches no address without --fetch-images, and takes a large body only to chat", async () => {
  const handler = vi.fn((_, response) => response.end());
  const host = await listen(handler);
  onTestFinished(() => host.close());
  const post = await serve(SEEING);
  expect(await post("chat/completions", about(`${host.url}/wide.png`))).toMatchObject({
    status: 400,
    error: { message: expect.stringMatching(/^messages\[0\].content\[0\] .*--fetch-images/) },
  });
  expect(handler).not.toHaveBeenCalled();
  expect((await post("chat/completions", about(`data:;base64,${PADDING}`))).error.message).toContain(
    "is empty",
  );
  expect((await post("responses", { input: PADDING })).status).not.toBe(413);
  expect((await post("embeddings", { input: PADDING })).status).toBe(413);
  // `fetch` would drop the fragment.
  const sent = request(post.base, { method: "POST", path: "/v1/embeddings#/chat/completions", agent: false });
  const [response] = await once(sent.end(JSON.stringify({ input: PADDING })), "response");
  expect(response.resume().statusCode).toBe(413);
  await once(sent, "close");
});

test("a model that cannot see takes 8 MiB, and only the allowed extensions may call it", async () => {
  const [chrome, firefox] = [`chrome-extension://${"a".repeat(32)}`, "moz-extension://0f3c-4b1d"];
  const origins = ["--allow-origin", `${chrome}/popup.html`, "--allow-origin", firefox];
  const post = await serve("./e2e/fixtures/gpt2", ...origins);
  const statusFrom = async (origin) => (await fetch(`${post.base}/models`, { headers: { origin } })).status;
  expect(await Promise.all([chrome, firefox, `${firefox}0`, "null"].map(statusFrom))).toEqual([
    200, 200, 403, 403,
  ]);
  expect(await post("chat/completions", about(`data:;base64,${PADDING}`))).toMatchObject({
    status: 413,
    error: { message: expect.stringContaining(`${8 * 2 ** 20} bytes`) },
  });
});

test.for(["*", "null", "chrome-extension://*", "chrome-extension://", "file:///page.html"])(
  "--allow-origin refuses %s",
  async (origin) => {
    await expect(runServe(["./model", "--allow-origin", origin])).rejects.toThrow(/--allow-origin takes/);
  },
);
