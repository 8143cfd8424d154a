/** Generation in Firefox, whose WebGPU and WGSL compiler share no code with Chromium's. */
import { beforeAll, describe, expect, test } from "vitest";
import { relativeError } from "./accuracy/distances.ts";
import { readFixture } from "./accuracy/fixtures.ts";
import { FIREFOX, runInFirefox } from "./support/firefox.ts";

/** It has attention and recurrent state. */
const MODEL = "lfm2";
/** Between them they use the other kernels and formats. A software GPU does little for a shader until it runs. */
const COMPILED = [
  ["qwen3_5_moe_text", {}],
  ["gemma4_text", {}],
  ["gpt2", {}],
  ["gpt_oss", {}],
  ["granitemoe", { quantization: "q4" }],
  ["llama", { quantization: "q8", kvQuantization: "q8" }],
];

/** Runs in the page. */
async function generate({ createEngine }, { model, compiled, ids }) {
  const load = (name, options) =>
    createEngine(`/e2e/fixtures/${name}/`, { quantization: "none", cache: false, ...options });
  const engine = await load(model);
  const { create } = engine.completions;
  const logits = [...(await engine.logits(ids))];

  const body = {
    prompt: ids.slice(0, 30),
    max_tokens: 24,
    ignore_eos: true,
    temperature: 2,
    top_p: 0.9,
    seed: 1,
  };
  const whole = await create(body);
  const controller = new AbortController();
  let abort;
  try {
    const stream = await create({ ...body, max_tokens: 400, stream: true }, { signal: controller.signal });
    for await (const _ of stream) controller.abort("enough");
  } catch (reason) {
    abort = reason;
  }
  let streamed = "";
  for await (const { choices } of await create({ ...body, stream: true })) streamed += choices[0]?.text ?? "";
  const again = await create(body);
  const chat = await engine.chat.completions.create({
    messages: [{ role: "user", content: "Well?" }],
    response_format: {
      type: "json_schema",
      json_schema: { name: "answer", schema: { enum: ["yes", "no"] } },
    },
    logprobs: true,
    top_logprobs: 2,
  });
  await engine.dispose();

  const failures = [];
  for (const [name, options] of compiled) {
    await load(name, options).then(
      (other) => other.dispose(),
      (error) => failures.push(`${name}: ${error.message}`),
    );
  }
  return { logits, whole, abort, streamed, again, chat, failures };
}

describe.skipIf(!FIREFOX && !process.env.SHADERLM_REQUIRE_TIERS)("in Firefox", () => {
  const { ids, expected } = readFixture(MODEL);
  const { position, logits } = expected.at(-1);
  let seen;
  beforeAll(async () => {
    seen = await runInFirefox(generate, {
      model: MODEL,
      compiled: COMPILED,
      ids: ids.slice(0, position + 1),
    });
  });

  test("the logits are transformers'", () => {
    expect(relativeError(seen.logits, logits)).toBeLessThanOrEqual(5e-3);
  });

  test("after an abort, the stream equals the whole reply, from the cached prefix", () => {
    const { whole, abort, streamed, again } = seen;
    expect(whole.usage.completion_tokens).toBe(24);
    expect([abort, streamed, again.choices[0].text]).toEqual([
      "enough",
      ...Array(2).fill(whole.choices[0].text),
    ]);
    expect(again.usage.prompt_tokens_details.cached_tokens).toBe(29);
  });

  test("a reply follows its schema, and has log-probabilities", () => {
    const [{ message, logprobs }] = seen.chat.choices;
    expect(["yes", "no"]).toContain(JSON.parse(message.content));
    const [first, second] = logprobs.content[0].top_logprobs;
    expect(first.logprob).toBeLessThan(0);
    expect(second.logprob).toBeLessThan(first.logprob);
  });

  test("the other families' shaders compile", () => {
    expect(seen.failures).toEqual([]);
  });
});
