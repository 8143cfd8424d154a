/** The built package in Node, on the real runtime, with a tiny random model whose replies are noise. */
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { createEngine, type Engine, ShaderLMError } from "shaderlm";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startHub } from "../support/stand-in-hub.ts";

const FOLDER = join(import.meta.dirname, "../fixtures", "llama");
// The API is the same on every tier, and a software GPU compiles the portable one soonest.
const OPTIONS = { quantization: "none", kernels: "portable", contextLength: 128 };
const question = { messages: [{ role: "user", content: "Hello 🙂" }], max_tokens: 24, ignore_eos: true };
const other = { messages: [{ role: "user", content: "Something else" }], ignore_eos: true };

let engine: Engine;
/** The reply to `question` from an engine that has done nothing else. */
let freshReply: string;
const ask = async (body, on = engine) => (await on.chat.completions.create(body)).choices[0].message.content;

async function askStreamed(body) {
  let text = "";
  for await (const chunk of await engine.chat.completions.create({ ...body, stream: true })) {
    text += chunk.choices[0].delta.content ?? "";
  }
  return text;
}

function copyWithout(...names) {
  const folder = mkdtempSync(join(tmpdir(), "shaderlm-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(FOLDER, folder, { recursive: true, filter: (path) => !names.some((name) => path.endsWith(name)) });
  return folder;
}

beforeAll(async () => {
  engine = await createEngine(FOLDER, OPTIONS);
  freshReply = await ask(question);
  expect(freshReply).not.toBe("");
});
afterAll(() => engine?.dispose());

test("the joined stream equals the whole reply, greedy or sampled", async () => {
  expect(await askStreamed(question)).toBe(freshReply);
  const sampled = { ...question, temperature: 2, top_k: 40, repetition_penalty: 1.1, seed: 7 };
  const reply = await ask(sampled);
  expect(await askStreamed(sampled)).toBe(reply);
  expect(await ask({ ...sampled, seed: 8 })).not.toBe(reply);
});

test("a greedy completion follows the logits", async () => {
  const ids = await engine.tokenize("Once upon");
  const body = { prompt: ids, max_tokens: 6, ignore_eos: true };
  const reply = await engine.completions.create(body);
  for (let step = 0; step < body.max_tokens; step++) {
    const logits = await engine.logits(ids);
    ids.push(logits.indexOf(Math.max(...logits)));
  }
  const expected = await engine.detokenize(ids.slice(-body.max_tokens));
  expect(reply.choices[0].text).toBe(expected.replace(/<\|\w+\|>/g, ""));
});

test("after an abort, a stream that was left or dropped, or a stop string, a reply is a fresh engine's", async () => {
  const { create } = engine.chat.completions;
  const controller = new AbortController();
  const reading = async () => {
    for await (const _ of await create({ ...other, stream: true }, { signal: controller.signal })) {
      controller.abort("enough");
    }
  };
  await expect(reading()).rejects.toBe("enough");
  expect(await ask(question)).toBe(freshReply);

  for await (const _ of await create({ ...question, stream: true })) break;
  expect(await ask(question)).toBe(freshReply);

  await create({ ...other, stream: true });
  expect(await ask(question)).toBe(freshReply);

  const stop = [...freshReply].slice(4, 7).join("");
  expect(await ask({ ...question, stop })).toBe(freshReply.split(stop)[0]);
  expect(await ask(question)).toBe(freshReply);
});

test("requests made together equal the same made in turn", async () => {
  const second = { ...other, max_tokens: 12 };
  const inTurn = [freshReply, await ask(second)];
  expect(await Promise.all([askStreamed(question), askStreamed(second)])).toEqual(inTurn);
});

test("choices equal the requests with their seeds, and a maxConcurrency of 1 keeps the order", async () => {
  const sampled = { ...question, max_tokens: 8, temperature: 2 };
  const { choices } = await engine.chat.completions.create({ ...sampled, n: 3, seed: 9 });

  const single = await createEngine(FOLDER, { ...OPTIONS, maxConcurrency: 1 });
  onTestFinished(() => single.dispose());
  const finished = [];
  await Promise.all([
    ...[9, 8, 7].map(async (seed) => finished.push(await ask({ ...sampled, seed }, single))),
    ask({ ...other, max_tokens: 1 }, single).then(() => finished.push("the shortest")),
  ]);
  expect(finished).toEqual([...choices.map(({ message }) => message.content), "the shortest"]);
});

test("a second turn reuses the first, reply included, and answers as if it had not", async () => {
  // Only letters come back as the same tokens when the reply is encoded again.
  const letters = await engine.tokenize("abcdefgh");
  const logit_bias = Object.fromEntries(letters.map((id) => [id, 100]));
  const first = await engine.chat.completions.create({ ...question, logit_bias });
  const messages = [...question.messages, first.choices[0].message, { role: "user", content: "Go on" }];
  const second = await engine.chat.completions.create({ ...question, messages });
  expect(second.usage.prompt_tokens_details.cached_tokens).toBeGreaterThanOrEqual(
    first.usage.total_tokens - 1,
  );

  const fresh = await createEngine(FOLDER, OPTIONS);
  onTestFinished(() => fresh.dispose());
  const uncached = await fresh.chat.completions.create({ ...question, messages });
  expect(uncached.usage.prompt_tokens_details.cached_tokens).toBe(0);
  expect(second.choices).toEqual(uncached.choices);
});

test("a reply may fill the context, and a prompt may not", async () => {
  const reply = await engine.completions.create({ prompt: Array(125).fill(5), ignore_eos: true });
  expect([reply.choices[0].finish_reason, reply.usage.total_tokens]).toEqual(["length", 128]);
  const error = await engine.completions.create({ prompt: Array(130).fill(5) }).catch((error) => error);
  expect(error).toBeInstanceOf(ShaderLMError);
  expect(error).toMatchObject({ code: "context-overflow", message: expect.stringMatching(/130.*128/) });
  expect(await ask(question)).toBe(freshReply);
});

test("a load from a Hub can be aborted and repeated, and its engine disposed of mid-stream", async () => {
  const hub = await startHub({ "tiny/llama": FOLDER });
  onTestFinished(hub.close);
  const load = (options) => createEngine("tiny/llama", { ...OPTIONS, hubUrl: hub.url, ...options });
  const controller = new AbortController();
  await expect(load({ signal: controller.signal, onProgress: () => controller.abort("no") })).rejects.toBe(
    "no",
  );

  const progress = [];
  const second = await load({ onProgress: (step) => progress.push(step.loadedBytes / step.totalBytes) });
  expect(progress.at(-1)).toBe(1);
  expect(await ask(question, second)).toBe(freshReply);
  const reading = async () => {
    for await (const _ of await second.chat.completions.create({ ...other, stream: true }))
      await second.dispose();
  };
  await expect(reading()).rejects.toMatchObject({ code: "disposed" });
  expect(await ask(question)).toBe(freshReply);
});

test("a failed load names what is missing, the model before its tokenizer", async () => {
  await expect(createEngine("./no-such-folder")).rejects.toMatchObject({ code: "model-not-found" });
  await expect(createEngine(copyWithout("tokenizer.json"), OPTIONS)).rejects.toThrow(/tokenizer\.json/);
  await expect(createEngine(copyWithout("tokenizer.json", ".safetensors"))).rejects.toThrow(/safetensors/);
});

test("a process exits by itself after dispose", async () => {
  const script = `
    import { createEngine } from "shaderlm";
    const engine = await createEngine("e2e/fixtures/llama", ${JSON.stringify(OPTIONS)});
    const reply = await engine.chat.completions.create(${JSON.stringify(question)});
    await engine.dispose();
    console.log(JSON.stringify(reply.choices[0].message.content));`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script], {
    cwd: join(import.meta.dirname, "../.."),
    timeout: 300_000,
  });
  expect(JSON.parse(stdout)).toBe(freshReply);
});
