/** Five tiny models in one `serve`, each on a GPU device of its own. */
import { createReadStream } from "node:fs";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { expectHeard, pathOf, RECITER, referenceOf } from "../../e2e/speech/testing/tiny.ts";
import { createEngine } from "../engine/node.ts";
import { serve } from "./testing/serve.ts";

const SOURCES = {
  embed: "./e2e/embeddings/fixtures/bert",
  rerank: "./e2e/scores/fixtures/bert",
  classify: "./e2e/scores/fixtures/distilbert",
  chat: "./e2e/images/fixtures/idefics3",
};
const input = ["the cat sat", "a dog"];
const CHAT = { model: "gpt-4o", messages: [{ role: "user", content: "Hi" }], max_tokens: 24, temperature: 0 };
const EMBED = { model: "text-embedding-3-small", input, encoding_format: "float" };
const RERANK = { query: "cat", documents: input };

async function alone(name, ask) {
  const engine = await createEngine(SOURCES[name], { kernels: "portable" });
  return ask(engine).finally(engine.dispose);
}

test("requests to all of them at once get what each model gives alone", async () => {
  const expected = [
    await alone(
      "chat",
      async (engine) => (await engine.chat.completions.create(CHAT)).choices[0].message.content,
    ),
    await alone("embed", async (engine) => (await engine.embeddings.create(EMBED)).data),
    await alone("rerank", async (engine) => (await engine.rerank(RERANK)).results),
    await alone("classify", async (engine) => (await engine.classify({ input })).data),
  ];
  const post = await serve(
    ...Object.entries(SOURCES).map(([name, source]) => `${name}=${source}`),
    ...[`speech=${RECITER}`, "--quantization", "speech=none", "--context-length", "8192"],
  );
  expect(post.printed).toMatch(/^Serving at .*\n {2}embed: embeddings \(/);
  const client = new OpenAI({ baseURL: post.base, apiKey: "unused", maxRetries: 0 });

  async function askAll() {
    const file = createReadStream(pathOf("0870"));
    const [heard, ...rest] = await Promise.all([
      client.audio.transcriptions.create({ model: "whisper-1", file, response_format: "verbose_json" }),
      client.chat.completions.stream(CHAT).finalContent(),
      client.embeddings.create(EMBED).then(({ data }) => data),
      post("rerank", RERANK).then(({ results }) => results),
      post("classify", { input }).then(({ data }) => data),
    ]);
    expectHeard(heard, referenceOf("multilingual").cases.long);
    expect(rest).toEqual(expected);
  }
  await Promise.all([askAll(), askAll(), askAll()]);

  // The chat model sees and the last one hears, so their routes take more than the others.
  const large = { input: " ".repeat(2 ** 23) };
  const routes = ["chat/completions", "audio/transcriptions", "embeddings"];
  const statuses = await Promise.all(routes.map(async (route) => (await post(route, large)).status));
  expect(statuses).toEqual([400, 400, 413]);
});
