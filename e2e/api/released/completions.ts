/** Raw completions, and the fields that they share with chats. The model is random, so biases steer it. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { CompletionRequest, Engine } from "shaderlm";
import { collect, failsWith, heedsSignal, matches } from "./assertions.ts";

/** Biases that force the letter "a", and the end token. */
export const ONLY_A = { 64: 100 };
export const ONLY_END = { 258: 100 };

export const HEADER = { id: String, created: Number, model: String };
export const USAGE = {
  prompt_tokens: Number,
  completion_tokens: Number,
  total_tokens: Number,
  prompt_tokens_details: { cached_tokens: Number },
  timings: {
    first_token_ms: Number,
    total_ms: Number,
    prefill_tokens_per_second: Number,
    decode_tokens_per_second: Number,
  },
};

type SharedFields = Omit<CompletionRequest, "prompt" | "logprobs" | "stream">;
type Ask = (fields: SharedFields) => Promise<{ texts: string[]; finish?: string; tokens: number }>;

/** Both endpoints go through this, since either could lose a field alone. */
export async function useSharedFields(endpoint: string, ask: Ask): Promise<void> {
  await test(`${endpoint}: the fields that end a reply`, async () => {
    const forced = { model: "any", logit_bias: ONLY_A, max_tokens: 3 };
    matches(await ask(forced), { texts: ["aaa"], finish: "length", tokens: 3 });
    matches(await ask({ ...forced, max_completion_tokens: 1, n: 2 }), { texts: ["a", "a"], tokens: 2 });
    for (const stop of ["aa", ["b", "aa"]])
      matches(await ask({ ...forced, stop }), { texts: [""], finish: "stop" });
    const ending = { logit_bias: ONLY_END, max_tokens: 2, stop: null };
    matches(await ask(ending), { finish: "stop", tokens: 1 });
    matches(await ask({ ...ending, ignore_eos: true }), { finish: "length", tokens: 2 });
  });

  await test(`${endpoint}: the fields of sampling`, async () => {
    // Only the 26 small letters can be chosen, so that different tokens give different text.
    const logit_bias = Object.fromEntries(Array.from({ length: 26 }, (_, index) => [64 + index, 100]));
    const text = async (fields: SharedFields) =>
      (await ask({ logit_bias, max_tokens: 5, ...fields })).texts[0];
    const greedy = await text({ temperature: 0 });
    const hot = { temperature: 5, seed: 1 };
    const sampled = await text(hot);
    assert.notEqual(sampled, greedy);
    assert.equal(await text(hot), sampled);
    assert.notEqual(await text({ ...hot, seed: 2 }), sampled);
    for (const narrow of [{ top_k: 1 }, { top_p: 0 }, { min_p: 1 }])
      assert.equal(await text({ ...hot, ...narrow }), greedy, JSON.stringify(narrow));
    for (const penalty of [{ repetition_penalty: 100 }, { frequency_penalty: -2 }, { presence_penalty: -2 }])
      assert.notEqual(await text({ temperature: 0, ...penalty }), greedy, JSON.stringify(penalty));
  });
}

export async function useCompletions({ completions }: Engine): Promise<void> {
  await useSharedFields("completions", async (fields) => {
    const { choices, usage } = await completions.create({ prompt: "Hi", ...fields });
    const texts = choices.map(({ text }) => text);
    return { texts, finish: choices[0]?.finish_reason, tokens: usage.completion_tokens };
  });
  const body = { prompt: [39, 72, 0], logit_bias: ONLY_A, max_tokens: 2 };

  await test("completions: a reply, with log probabilities", async () => {
    const reply = await completions.create({ ...body, logprobs: 1, stream: false });
    const logprobs = { tokens: ["a", "a"], token_logprobs: [Number, Number], text_offset: [0, 1] };
    matches(reply, {
      ...HEADER,
      object: "text_completion",
      choices: [{ index: 0, text: "aa", finish_reason: "length", logprobs }],
      usage: { ...USAGE, prompt_tokens: 3, completion_tokens: 2, total_tokens: 5 },
    });
    matches(reply.choices[0]?.logprobs?.top_logprobs.map(Object.values), [[Number], [Number]]);
  });

  await test("completions: a stream, with usage", async () => {
    const stream = await completions.create({
      ...body,
      stream: true,
      stream_options: { include_usage: true },
    });
    const chunks = await collect(stream);
    assert.equal(chunks.map(({ choices }) => choices[0]?.text ?? "").join(""), "aa");
    const last = { index: 0, logprobs: null, finish_reason: "length" };
    matches(chunks.at(-2), { ...HEADER, object: "text_completion", choices: [last] });
    matches(chunks.at(-1), { choices: [], usage: USAGE });
  });

  await test("completions: refusals and an abort", async () => {
    await failsWith("invalid-request", completions.create({ ...body, max_tokens: -1 }));
    await failsWith("context-overflow", completions.create({ prompt: "a".repeat(600) }));
    await heedsSignal((options) => completions.create(body, options));
  });
}
