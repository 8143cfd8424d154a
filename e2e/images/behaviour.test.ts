/** Images beside the rest of the engine: the prefix cache, batching, tools, truncation, pacing, limits and faults. */
import { readFileSync } from "node:fs";
import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { globals } from "webgpu";
import { createEngine, inspectModel } from "../../src/engine/node.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import * as executors from "../../src/runtime/executor.ts";
import { Pacer } from "../../src/runtime/pacer.ts";
import { DecodedImages } from "../../src/tasks/chat/images/decoded.ts";
import { ImageEncoder } from "../../src/tasks/chat/images/encoder.ts";
import { readFixture } from "../accuracy/fixtures.ts";
import { changedCopy } from "../support/copies.ts";

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const OPTIONS = { quantization: "none", kernels: "portable" };
const [WIDE, TALL] = ["wide", "tall"].map((name) => new Blob([readFileSync(pathOf(`fixtures/${name}.png`))]));
const ROCKET = new Blob([readFileSync(pathOf("photos/rocket.jpg"))]);

const image = (url, detail?) => ({ type: "image_url", image_url: { url, detail } });
const text = (text) => ({ type: "text", text });
const user = (...content) => ({ role: "user", content });
const ANSWER = { role: "assistant", content: "Art." };

async function engineFor(name, options?) {
  const engine = await createEngine(isAbsolute(name) ? name : pathOf(`fixtures/${name}`), {
    ...OPTIONS,
    ...options,
  });
  onTestFinished(() => engine.dispose());
  return engine;
}

function spy(holder, name) {
  const spied = vi.spyOn(holder, name);
  onTestFinished(() => spied.mockRestore());
  return spied;
}

async function ask(engine, messages, more?) {
  const body = { messages, max_tokens: 6, temperature: 0, logprobs: true, ignore_eos: true, ...more };
  const { choices, usage } = await engine.chat.completions.create(body);
  const logprobs = choices[0].logprobs.content.map(({ logprob }) => logprob);
  return { choices, usage, logprobs, cached: usage.prompt_tokens_details.cached_tokens };
}

const distance = (a, b) => Math.max(...a.logprobs.map((value, index) => Math.abs(value - b.logprobs[index])));
/** Another route to the same tokens differs by the rounding of the KV cache. */
const ROUNDING = 5e-3;

describe.for(["idefics3", "qwen3_vl", "qwen3_5", "gemma3", "gemma4-bidirectional"])("%s", (name) => {
  const tags = name === "idefics3" ? [] : ["large"];
  const first = [user(text("See "), image(WIDE), text(" What is it?"))];
  const second = [...first, ANSWER, user(image(TALL), text("And this?"))];

  test("a follow-up encodes only its new image, and replies as a fresh engine does", { tags }, async () => {
    const engine = await engineFor(name);
    const encode = spy(ImageEncoder.prototype, "encode");
    const { usage } = await ask(engine, first);
    const firstViews = encode.mock.calls.length;
    const followUp = await ask(engine, [...first, ANSWER, user(text("Why?"))]);
    expect(followUp.cached).toBeGreaterThanOrEqual(usage.prompt_tokens - 17);
    expect(encode).toHaveBeenCalledTimes(firstViews);

    const withSecond = await ask(engine, second);
    const bothViews = encode.mock.calls.length;
    expect(distance(withSecond, await ask(await engineFor(name), second))).toBeLessThan(ROUNDING);
    expect(encode).toHaveBeenCalledTimes(2 * bothViews);
  });

  test("requests that run together reply as each does alone", { tags: ["large"] }, async () => {
    const chats = [first, [user(text("Only text"))], second, [user(image(TALL, "low"), image(WIDE))]];
    const [engine, lone] = [await engineFor(name, { vision: true }), await engineFor(name)];
    const together = await Promise.all(chats.map((chat) => ask(engine, chat, { n: 2, max_tokens: 12 })));
    for (const [index, chat] of chats.entries()) {
      expect(distance(together[index], await ask(lone, chat, { max_tokens: 12 }))).toBeLessThan(ROUNDING);
      expect(together[index].choices[1].message).toEqual(together[index].choices[0].message);
    }
  });

  test("on a slow GPU, chunks and dispatches are cut, and the reply stays", { tags }, async () => {
    const expected = await ask(await engineFor(name), second);
    const engine = await engineFor(name);
    spy(Pacer.prototype, "dispatchLimit").mockReturnValue(1);
    spy(Pacer.prototype, "chunkLimit").mockReturnValue(1);
    spy(Pacer.prototype, "budget").mockReturnValue(1);
    const recordPass = spy(executors, "recordPass");
    expect(distance(await ask(engine, second), expected)).toBeLessThan(ROUNDING);
    const heavy = recordPass.mock.calls.filter(([, dispatches, [step]]) =>
      dispatches.some(({ cost }) => cost?.(step).flops),
    );
    expect(Math.max(...heavy.map(([, , [step]]) => step.tokens))).toBeLessThanOrEqual(128);
  });

  test("drafts beside an image leave the reply as it is", { tags: ["large"] }, async () => {
    const plain = await ask(await engineFor(name, { speculation: false }), second, { max_tokens: 60 });
    const prediction = { type: "content", content: plain.choices[0].message.content };
    const engine = await engineFor(name);
    for (let round = 0; round < 3; round++)
      expect(distance(await ask(engine, second, { max_tokens: 60, prediction }), plain)).toBeLessThan(
        ROUNDING,
      );
  });
});

test("two images of one size, or one at two details, share none of their tokens", async () => {
  const engine = await engineFor("idefics3");
  const bytes = new Uint8Array(await WIDE.arrayBuffer());
  const askOf = (url, detail?) => ask(engine, [user(image(url, detail), text("What is it?"))]);
  const { usage } = await askOf(ROCKET, "low");
  const before = (await engine.tokenize("<|im_start|>User:<fake_token_around_image><global-img>")).length;
  expect((await askOf(WIDE, "low")).cached).toBe(before);
  expect((await askOf(WIDE)).cached).toBeLessThanOrEqual(before);
  const asUrl = `data:image/png;base64,${Buffer.from(bytes).toString("base64")}`;
  expect((await askOf(asUrl, "low")).cached).toBe(usage.prompt_tokens - 1);
});

test("text that spells an image's tokens stays text", async () => {
  const engine = await engineFor("idefics3");
  const spelled = "<image><fake_token_around_image><row_1_col_1>\ufdd20:0\ufdd2";
  const countOf = async (said) => (await ask(engine, [user(image(WIDE), text(said))])).usage.prompt_tokens;
  expect((await countOf(spelled)) - (await countOf(""))).toBe(Buffer.byteLength(spelled));
});

test("an image may be in any turn, with tools, a schema and a continued message", {
  tags: ["large"],
}, async () => {
  // As Qwen3.5's does, this template refuses an image in the system's turn.
  const chat_template = `{% if tools %}{{ tools | tojson }} <tool_call>{"name": ...}{% endif %}
    {% if messages[0].role == "system" and messages[0].content is not string %}{{ raise_exception("No") }}{% endif %}
    ${templateOf("qwen3_vl")}`;
  const engine = await engineFor(withTemplate("qwen3_vl", chat_template));
  const call = { id: "1", type: "function", function: { name: "look", arguments: "{}" } };
  const chatWith = (url) => [
    { role: "system", content: [text("Compare with "), image(WIDE, "low")] },
    user(text("Look")),
    { role: "assistant", content: "", tool_calls: [call] },
    { role: "tool", tool_call_id: "1", content: [image(url, "low")] },
  ];
  const tools = [{ type: "function", function: { name: "look" } }];
  const [wide, tall] = [
    await ask(engine, chatWith(WIDE), { tools }),
    await ask(engine, chatWith(TALL), { tools }),
  ];
  expect(distance(wide, tall)).toBeGreaterThan(10 * ROUNDING);

  const schema = { type: "json_schema", json_schema: { schema: { enum: ["cat", "dog"] } } };
  const { choices } = await ask(engine, [user(image(WIDE))], {
    response_format: schema,
    ignore_eos: false,
    max_tokens: 40,
  });
  expect(JSON.parse(choices[0].message.content)).toMatch(/^(cat|dog)$/);

  const plain = await ask(engine, [user(image(WIDE))]);
  await expect(
    ask(engine, [user(text("Hi")), { role: "assistant", content: [image(WIDE)] }], {
      continue_final_message: true,
    }),
  ).rejects.toThrow("cannot continue a message with an image, messages[1].content[0]");
  const continued = await ask(engine, [user(image(WIDE)), ANSWER], { continue_final_message: true });
  expect(continued.usage.prompt_tokens).toBe(plain.usage.prompt_tokens + ANSWER.content.length);
});

function withTemplate(name, chat_template) {
  const changes = { "chat_template.jinja": undefined, "chat_template.json": { chat_template } };
  return changedCopy(pathOf(`fixtures/${name}`), changes);
}
const templateOf = (name) => readFileSync(pathOf(`fixtures/${name}/chat_template.jinja`), "utf8");

test("images keep their places where the template moves turns", { tags: ["large"] }, async () => {
  const chat = [user(image(WIDE, "low")), { role: "assistant", content: [image(TALL, "low")] }];
  const backwards = templateOf("qwen3_vl").replace("in messages", "in messages[::-1]");
  const moved = await ask(await engineFor(withTemplate("qwen3_vl", backwards)), chat);
  expect(distance(moved, await ask(await engineFor("qwen3_vl"), chat.toReversed()))).toBe(0);
});

test("recurrent state resumes after an image, though the template rewrites the prompt's end", {
  tags: ["large"],
}, async () => {
  const chat_template = `{% for message in messages %}{% if message.content is string %}{{ message.content }}{% else -%}
    <|vision_start|><|image_pad|><|vision_end|>{% endif %}<|im_end|>{% endfor %}??`;
  const engine = await engineFor(withTemplate("qwen3_5", chat_template));
  const encode = spy(ImageEncoder.prototype, "encode");
  await ask(engine, [user(image(WIDE))]);
  await ask(engine, [user(image(WIDE)), ANSWER, user(text("Why?"))]);
  expect(encode).toHaveBeenCalledOnce();
});

test("an onProgress that throws at the encoder's load costs no request", { tags: ["large"] }, async () => {
  const logged = spy(console, "error").mockReturnValue(undefined);
  const seen = [];
  function onProgress({ part, phase }) {
    if (part && seen.push(phase) === 1) throw new TypeError("The bar is gone.");
  }
  await ask(await engineFor("idefics3", { onProgress }), [user(image(WIDE))]);
  expect(logged).toHaveBeenCalledOnce();
  expect(seen.at(-1)).toBe("preparing");
});

test("truncation counts an image's tokens, and decodes none that it drops", async () => {
  const engine = await engineFor("idefics3", { contextLength: 192 });
  const whole = new Uint8Array(await ROCKET.arrayBuffer());
  const cut = new Blob([whole.subarray(0, whole.length / 2)]);
  const measure = spy(DecodedImages.prototype, "measure");
  const last = [user(image(WIDE), text("And this?"))];
  const chat = [user(image(ROCKET), image(TALL), image(TALL)), ANSWER, ...last];
  await expect(ask(engine, chat)).rejects.toMatchObject({ code: "context-overflow" });
  const expected = await ask(engine, last);
  for (const truncation of ["auto", { type: "retention_ratio", retention_ratio: 0.5 }]) {
    const truncated = await ask(engine, chat, { truncation });
    expect(truncated.usage).toMatchObject({
      dropped_messages: 2,
      prompt_tokens: expected.usage.prompt_tokens,
    });
    expect(distance(truncated, expected)).toBeLessThan(ROUNDING);
  }
  expect(new Set(measure.mock.calls.map(([{ contents }]) => contents.length))).toEqual(new Set([WIDE.size]));
  const refusal = { code: "invalid-request", message: expect.stringContaining("messages[0].content[0]") };
  await expect(ask(engine, [user(image(cut))], { stream: true })).rejects.toMatchObject(refusal);
});

test("a bad request is refused by name, before the encoder loads", async () => {
  const onProgress = vi.fn();
  const engine = await engineFor("idefics3", { onProgress });
  const { gpuBytes } = engine.info;
  for (const [content, reason] of [
    [Array(65).fill(image(WIDE)), /content\[64\] takes the request over its limit of 64 images/],
    [[image(WIDE, "tiny")], /image_url\.detail/],
    [[image(42)], /a data: URL, an address, a Blob or an ImageBitmap/],
    [[{ type: "image_url", image_url: "a.png" }], /image_url/],
    [[image(new Blob(["Not an image"]))], /^messages\[0\]\.content\[0\]/],
  ]) {
    const refusal = { code: "invalid-request", message: expect.stringMatching(reason) };
    await expect(ask(engine, [user(...content)])).rejects.toMatchObject(refusal);
  }
  expect(onProgress).not.toHaveBeenCalledWith(expect.objectContaining({ part: "vision" }));
  expect(engine.info.gpuBytes).toBe(gpuBytes);
});

test("a model that cannot see says so", async () => {
  const { folder } = readFixture("llama");
  const message = expect.stringMatching(/has no image encoder/);
  await expect(createEngine(folder, { vision: true })).rejects.toMatchObject({
    code: "invalid-option",
    message,
  });
  const engine = await createEngine(folder, OPTIONS);
  onTestFinished(() => engine.dispose());
  expect(engine.info.capabilities).not.toContain("images");
  await expect(ask(engine, [user(image(WIDE))])).rejects.toMatchObject({ code: "invalid-request", message });
});

test("inspectModel counts the encoder only with vision, and a memory limit holds it too", {
  tags: ["large"],
}, async () => {
  const folder = pathOf("fixtures/idefics3");
  const options = { ...OPTIONS, maxConcurrency: 1, speculation: false };
  const [alone, seeing] = [
    await inspectModel(folder, options),
    await inspectModel(folder, { ...options, vision: true }),
  ];
  expect(alone.capabilities).toContain("images");
  const totals = new Map();
  const onProgress = ({ part, totalBytes }) => totals.set(part, totalBytes);
  const engine = await engineFor("idefics3", {
    ...options,
    vision: true,
    maxMemoryBytes: seeing.gpuBytes,
    onProgress,
  });
  expect([...totals]).toEqual([
    [undefined, alone.downloadBytes],
    ["vision", seeing.downloadBytes - alone.downloadBytes],
  ]);
  await ask(engine, [user(image(WIDE))]);
  expect(engine.info.gpuBytes).toBeLessThanOrEqual(seeing.gpuBytes);

  const smaller = await inspectModel(folder, {
    ...options,
    vision: true,
    maxMemoryBytes: seeing.gpuBytes - 1,
  });
  expect(smaller.gpuBytes).toBeLessThan(seeing.gpuBytes);

  const tight = await engineFor("idefics3", { ...options, maxMemoryBytes: seeing.gpuBytes - 1 });
  const refusal = {
    code: "out-of-memory",
    message: expect.stringMatching(/^The image encoder needs.*vision: true/),
  };
  await expect(ask(tight, [user(image(WIDE))])).rejects.toMatchObject(refusal);
  expect((await ask(tight, [user(text("Hi"))])).logprobs).toHaveLength(6);
});

/** Grows the rows, the sequences and the KV cache. */
async function fillPools(engine) {
  const messages = [user(text("Hi"))];
  const { choices } = await ask(engine, messages, { max_tokens: 24 });
  const prediction = { type: "content", content: choices[0].message.content };
  for (let round = 0; round < 5; round++) {
    await engine.chat.completions.create({ messages, prediction, temperature: 0, max_tokens: 24 });
    const chats = Array.from({ length: 8 }, (_, index) => [user(text(`${index}${round} hello`.repeat(40)))]);
    await Promise.all(chats.map((chat) => ask(engine, chat)));
  }
}

describe("under a memory limit", { tags: ["large"] }, () => {
  const chat = [user(image(WIDE))];
  const bytesOf = async (name) =>
    (await inspectModel(pathOf(`fixtures/${name}`), { ...OPTIONS, vision: true })).gpuBytes;

  test.for([
    ["idefics3", 1, true],
    ["idefics3", 1.1, true],
    ["gemma3", 1.1, true],
    ["gemma3", 1.3, false],
  ])("%s stays within %f of its need, with vision: %s", async ([name, factor, vision]) => {
    const maxMemoryBytes = Math.round(factor * (await bytesOf(name)));
    const engine = await engineFor(name, { vision, maxMemoryBytes });
    await ask(engine, chat);
    await fillPools(engine);
    expect(engine.info.gpuBytes).toBeLessThanOrEqual(maxMemoryBytes);
  });

  test("a first image is refused if the rows for drafts would pass the limit beside the encoder", async () => {
    const engine = await engineFor("gemma3", { maxMemoryBytes: Math.round(1.1 * (await bytesOf("gemma3"))) });
    await expect(ask(engine, chat)).rejects.toMatchObject({ code: "out-of-memory" });
  });

  test("vision: true keeps the encoder's room after a lost device", async () => {
    const gpu = watchGpu();
    const maxMemoryBytes = Math.round(1.3 * (await bytesOf("qwen3_vl")));
    const engine = await engineFor("qwen3_vl", { vision: true, maxMemoryBytes });
    const expected = await ask(engine, chat);
    gpu.fail("loss");
    await expect(ask(engine, [user(text("Hi"))])).rejects.toMatchObject({ code: "device-lost" });
    await fillPools(engine);
    expect(distance(await ask(engine, chat), expected)).toBeLessThan(ROUNDING);
  });
});

test("a memory limit takes fewer bits, rather than chunks too short for Gemma's images", async () => {
  const inspect = (options) =>
    inspectModel(pathOf("fixtures/gemma3"), { kernels: "portable", vision: true, ...options });
  let gpuBytes = 2 ** 30;
  for (;;) {
    const smaller = await inspect({ quantization: "q4", maxMemoryBytes: gpuBytes - 1 });
    if (!smaller.supported) break;
    gpuBytes = smaller.gpuBytes;
  }
  expect(await inspect({ maxMemoryBytes: gpuBytes })).toMatchObject({ supported: true, gpuBytes });
  expect(await inspect({ maxMemoryBytes: gpuBytes, quantization: "q8" })).toMatchObject({
    supported: false,
    reason: expect.stringContaining('It would fit with quantization "q4"'),
  });
});

test("a long text prompt does not grow the RoPE table of a chunk with images", {
  tags: ["large"],
}, async () => {
  const folder = changedCopy(pathOf("fixtures/qwen3_vl"), {
    "config.json": (config) => ({
      ...config,
      text_config: { ...config.text_config, max_position_embeddings: 4096 },
    }),
  });
  const engine = await engineFor(folder, { vision: true });
  const created = spy(globals.GPUDevice.prototype, "createBuffer");
  await ask(engine, [user(text("ab ".repeat(700)))], { max_tokens: 1 });
  // Only the text model's own table grows, to the whole context.
  expect(created.mock.calls.filter(([{ label }]) => label?.startsWith("rope"))).toHaveLength(1);
});

test("M-RoPE with LongRoPE is refused", async () => {
  const [short_factor, long_factor] = [Array(8).fill(1), Array(8).fill(2)];
  const long = { rope_type: "longrope", original_max_position_embeddings: 256, short_factor, long_factor };
  const folder = changedCopy(pathOf("fixtures/qwen3_vl"), {
    "config.json"(config) {
      Object.assign(config.text_config.rope_parameters, long);
      return config;
    },
  });
  expect(await inspectModel(folder, { vision: true })).toMatchObject({
    code: "unsupported-config",
    reason: expect.stringContaining("LongRoPE"),
  });
});

test.for([
  ["allocation", "out-of-memory"],
  ["dispatch", "gpu-error"],
  ["loss", "device-lost"],
])(
  "after a failed %s at any point, the next image gets the right reply",
  { tags: ["large"] },
  async ([kind, code]) => {
    const chat = [user(image(WIDE), text("What is it?"))];
    const gpu = watchGpu();
    const first = await engineFor("qwen3_vl");
    const before = gpu.calls[kind];
    const expected = await ask(first, chat);
    const callCount = gpu.calls[kind] - before;
    for (let skipped = 0; skipped < callCount; skipped += Math.ceil(callCount / 24)) {
      const engine = await engineFor("qwen3_vl", { onWarning() {} });
      gpu.fail(kind, skipped);
      const outcome = await ask(engine, chat).catch((error) => error);
      gpu.fail();
      if (outcome instanceof Error) expect(outcome.code).toBe(code);
      else expect(distance(outcome, expected)).toBeLessThan(ROUNDING);
      expect(distance(await ask(engine, chat), expected)).toBeLessThan(ROUNDING);
      await engine.dispose();
    }
  },
);
