import { describe, expect, test } from "vitest";
import { collect, failure, scriptedEngine } from "../engine/testing/scripted-engine.ts";
import { BOS, bytesOf, END_OF_TURN, EOS } from "../text/testing/files.ts";

const messages = [{ role: "user", content: "Hi" }];
const PROMPT = [BOS, ...bytesOf("user:Hi;")];

/** Asks both ways, and checks that the two agree. */
async function ask(setup, body = {}) {
  const { engine, model } = await scriptedEngine(setup);
  const { create } = engine.chat.completions;
  const { choices, usage } = await create({ messages, ...body });
  const chunks = await collect(await create({ messages, ...body, stream: true }));
  expect(chunks.map((chunk) => chunk.choices[0].delta.content ?? "").join("")).toBe(
    choices[0].message.content,
  );
  expect(chunks.at(-1).choices[0].finish_reason).toBe(choices[0].finish_reason);
  const result = [choices[0].message.content, choices[0].finish_reason, usage.completion_tokens];
  return { result, request: model.requests[0] };
}

describe("shapes", () => {
  test("a chat reply", async () => {
    const { engine } = await scriptedEngine();
    const reply = await engine.chat.completions.create({ model: "any", messages });
    expect(reply).toEqual({
      id: expect.stringMatching(/^chatcmpl-/),
      object: "chat.completion",
      created: expect.any(Number),
      model: "test/model",
      choices: [
        {
          index: 0,
          message: { role: "assistant", content: "Hello", refusal: null },
          finish_reason: "stop",
          logprobs: null,
        },
      ],
      usage: {
        prompt_tokens: 9,
        completion_tokens: 6,
        total_tokens: 15,
        prompt_tokens_details: { cached_tokens: 1 },
        timings: expect.any(Object),
      },
    });
    const { timings } = reply.usage;
    expect((timings.prefill_tokens_per_second * timings.first_token_ms) / 1000).toBeCloseTo(8);
    expect(
      (timings.decode_tokens_per_second * (timings.total_ms - timings.first_token_ms)) / 1000,
    ).toBeCloseTo(3);
  });

  test("a chat stream has a chunk for each batch, then the finish, then usage if asked", async () => {
    const { engine } = await scriptedEngine();
    const body = { messages, stream: true, stream_options: { include_usage: true } };
    const chunks = await collect(await engine.chat.completions.create(body));
    expect(
      chunks.map(({ choices: [choice], usage }) => [choice?.delta, choice?.finish_reason, usage]),
    ).toEqual([
      [{ role: "assistant", content: "Hel" }, null, null],
      [{ content: "lo" }, null, null],
      [{}, "stop", null],
      [undefined, undefined, expect.objectContaining({ total_tokens: 15 })],
    ]);
    expect(new Set(chunks.map(({ id, object }) => object + id))).toEqual(
      new Set([`chat.completion.chunk${chunks[0].id}`]),
    );
  });

  test("a completion, whole and streamed", async () => {
    const { engine } = await scriptedEngine();
    expect(await engine.completions.create({ prompt: "a" })).toMatchObject({
      object: "text_completion",
      choices: [{ index: 0, text: "Hello", finish_reason: "stop" }],
    });
    const chunks = await collect(await engine.completions.create({ prompt: "a", stream: true }));
    expect(chunks.map(({ choices: [choice] }) => [choice.text, choice.finish_reason])).toEqual([
      ["Hel", null],
      ["lo", null],
      ["", "stop"],
    ]);
  });
});

describe("choices and log probabilities", () => {
  test("n choices run together with seeds of their own, and share one usage", async () => {
    const { engine, model } = await scriptedEngine();
    const { choices, usage } = await engine.chat.completions.create({ messages, n: 3, seed: 7 });
    expect(choices.map(({ index, message }) => [index, message.content])).toEqual(
      [0, 1, 2].map((index) => [index, "Hello"]),
    );
    expect(usage).toMatchObject({ prompt_tokens: 9, completion_tokens: 18, total_tokens: 27 });
    expect(model.requests.map(({ sampling }) => sampling.seed)).toEqual([7, 6, 5]);
    expect(model.mostRunning).toBe(3);
  });

  test("choices interleave in a stream, and each has one first chunk and offsets of its own", async () => {
    const { engine } = await scriptedEngine({ script: "abcdefg" });
    const chat = await collect(await engine.chat.completions.create({ messages, n: 2, stream: true }));
    expect(chat.slice(0, 4).map(({ choices: [choice] }) => [choice.index, choice.delta])).toEqual([
      [0, { role: "assistant", content: "abc" }],
      [1, { role: "assistant", content: "abc" }],
      [0, { content: "def" }],
      [1, { content: "def" }],
    ]);
    const text = await collect(
      await engine.completions.create({ prompt: "a", n: 2, logprobs: 0, stream: true }),
    );
    for (const index of [0, 1]) {
      const own = text.flatMap(({ choices }) => choices).filter((choice) => choice.index === index);
      expect(own.flatMap(({ logprobs }) => logprobs?.text_offset ?? [])).toEqual([0, 1, 2, 3, 4, 5, 6]);
      expect(own.at(-1).finish_reason).toBe("stop");
    }
  });

  test("a chat lists each token with its bytes, whole and streamed", async () => {
    const { engine } = await scriptedEngine({ script: "abé", inWorker: true });
    const body = { messages, logprobs: true, top_logprobs: 2 };
    const { content } = (await engine.chat.completions.create(body)).choices[0].logprobs;
    const entry = (token, id) => ({ token, logprob: -id, bytes: [id] });
    expect(content[0]).toEqual({ ...entry("a", 97), top_logprobs: [entry("a", 97), entry("b", 98)] });
    expect(content.flatMap(({ bytes }) => bytes)).toEqual(bytesOf("abé"));
    const chunks = await collect(await engine.chat.completions.create({ ...body, stream: true }));
    expect(chunks.flatMap(({ choices }) => choices[0].logprobs?.content ?? [])).toEqual(content);
  });

  test("a completion lists them in its own shape", async () => {
    const { engine } = await scriptedEngine({ script: "abcd" });
    const body = { prompt: "a", logprobs: 1 };
    expect((await engine.completions.create(body)).choices[0].logprobs).toEqual({
      tokens: [..."abcd"],
      token_logprobs: [-97, -98, -99, -100],
      top_logprobs: [{ a: -97 }, { b: -98 }, { c: -99 }, { d: -100 }],
      text_offset: [0, 1, 2, 3],
    });
    const chunks = await collect(await engine.completions.create({ ...body, logprobs: 0, stream: true }));
    expect(chunks.map(({ choices }) => choices[0].logprobs?.text_offset)).toEqual([
      [0, 1, 2],
      [3],
      undefined,
    ]);
  });
});

describe("prompts", () => {
  test("text gets one BOS, and ids get none", async () => {
    const { engine, model } = await scriptedEngine();
    for (const prompt of ["a", "<s>a", [97], Uint32Array.of(97)]) await engine.completions.create({ prompt });
    await engine.chat.completions.create({ messages });
    expect(model.requests.map(({ prompt }) => prompt)).toEqual([[BOS, 97], [BOS, 97], [97], [97], PROMPT]);
  });

  test("text parts, the developer role, an echoed reply and template variables reach the template", async () => {
    const parts = ["a", "b"].map((text) => ({ type: "text", text }));
    const body = {
      messages: [
        { role: "developer", content: parts },
        { role: "assistant", content: "c", refusal: null },
      ],
      chat_template_kwargs: new Proxy({ mood: "glad" }, {}),
    };
    const { request } = await ask({ inWorker: true }, body);
    expect(request.prompt).toEqual([BOS, ...bytesOf("system:ab;assistant:c;glad")]);
  });

  test("a model with no template refuses chats but completes text", async () => {
    const { engine } = await scriptedEngine({ files: { "chat_template.jinja": undefined } });
    await expect(engine.chat.completions.create({ messages })).rejects.toEqual(failure("template-failed"));
    expect((await engine.completions.create({ prompt: "a" })).choices[0].text).toBe("Hello");
  });

  test("a prompt that leaves no room rejects with both numbers, before a stream begins", async () => {
    const { engine } = await scriptedEngine({ contextLength: 8 });
    const { create } = engine.completions;
    const overflow = (count) => failure("context-overflow", `has ${count} tokens`, "holds 8");
    await expect(engine.chat.completions.create({ messages, stream: true })).rejects.toEqual(overflow(9));
    await expect(create({ prompt: Array(8).fill(1) })).rejects.toEqual(overflow(8));
    await expect(create({ prompt: "a".repeat(6e7) })).rejects.toEqual(overflow("at least 10000000"));
    await expect(engine.logits(Array(9).fill(1))).rejects.toEqual(overflow(9));
    expect(await engine.logits(Array(8).fill(1))).toHaveLength(8);
  });
});

describe("endings", () => {
  const script = [...bytesOf("ab"), END_OF_TURN, ...bytesOf("c龘d"), EOS];
  const endsAt = (file, config) => ({ script, files: { [file]: config } });

  test.each([
    ["the tokenizer's end token", { script }, {}, ["abc龘d", "stop", 9]],
    ["a listed end token", endsAt("generation_config.json", { eos_token_id: [0, 98] }), {}, ["a", "stop", 2]],
    ["config.json's end token", endsAt("config.json", { eos_token_id: 99 }), {}, ["ab", "stop", 4]],
    ["a nested one", endsAt("config.json", { text_config: { eos_token_id: 99 } }), {}, ["ab", "stop", 4]],
    ["an end token that is the last allowed", { script }, { max_tokens: 9 }, ["abc龘d", "stop", 9]],
    ["max_tokens", { script }, { max_tokens: 2 }, ["ab", "length", 2]],
    ["max_completion_tokens", { script }, { max_tokens: 2, max_completion_tokens: 1 }, ["a", "length", 1]],
    ["a limit inside a character", { script }, { max_tokens: 5 }, ["abc\ufffd", "length", 5]],
    ["the context", { script, contextLength: 11 }, { max_tokens: 50 }, ["ab", "length", 2]],
    ["ignore_eos", { script }, { ignore_eos: true, max_tokens: 11 }, ["abc龘dab", "length", 11]],
    ["a stop string across batches", { script }, { stop: ["x", "bc龘"] }, ["a", "stop", 7]],
    ["a stop string left unfinished", { script }, { stop: "d!" }, ["abc龘d", "stop", 9]],
    ["a stop string that is a special token", { script }, { stop: "<turn>" }, ["ab", "stop", 3]],
  ])("%s", async (_, setup, body, expected) => {
    expect((await ask(setup, body)).result).toEqual(expected);
  });
});

describe("sampling", () => {
  const recipe = { temperature: 0.6, top_p: 0.9, repetition_penalty: 1.1 };

  test.each([
    [undefined, {}, { temperature: 0, topK: 0, topP: 1, minP: 0, repetitionPenalty: 1 }],
    [recipe, { seed: 3 }, { temperature: 0, repetitionPenalty: 1.1, seed: 3 }],
    [recipe, { top_k: 5 }, { temperature: 0.6, topK: 5, topP: 0.9 }],
    [{ do_sample: false }, { temperature: 0.8 }, { temperature: 0.8, topK: 0 }],
    [{ do_sample: true }, {}, { temperature: 1, topK: 50 }],
    [
      { do_sample: true, ...recipe },
      { temperature: null, top_k: -1 },
      { temperature: 0.6, topK: 0 },
    ],
    [{ do_sample: true, ...recipe }, { temperature: 0 }, { temperature: 0 }],
    [
      {},
      { min_p: 0.1, frequency_penalty: 0.5, presence_penalty: -1, logit_bias: { 7: -100 } },
      { minP: 0.1, frequencyPenalty: 0.5, presencePenalty: -1, logitBias: new Map([[7, -100]]) },
    ],
  ])("generation_config.json %j with the request %j", async (config, body, expected) => {
    const { request } = await ask({ files: { "generation_config.json": config } }, body);
    expect(request.sampling).toMatchObject(expected);
  });

  test("requests without a seed get different ones", async () => {
    expect((await ask()).request.sampling.seed).not.toBe((await ask()).request.sampling.seed);
  });

  test("a mistyped default is refused at load", async () => {
    await expect(scriptedEngine({ files: { "generation_config.json": { top_p: "high" } } })).rejects.toEqual(
      failure("invalid-config", "top_p", "generation_config.json"),
    );
  });
});
