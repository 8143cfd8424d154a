/** Generation in Firefox, whose WebGPU and WGSL compiler share no code with Chromium's. */
import { beforeAll, describe, expect, test } from "vitest";
import { copyLaunches } from "../../kernels/copy/copy.ts";
import { repackShader } from "../../kernels/repack/repack.ts";
import {
  compileGraph,
  programsOf,
  readGraph,
  rowProgramsOf,
  samplerLaunchesOf,
} from "../../src/compiler/testing/models.ts";
import { compose, fetchFragments } from "../../src/gpu/compose.ts";
import { openFolderSource } from "../../src/sources/folder-source.ts";
import { relativeError } from "../accuracy/distances.ts";
import { FIXTURE_NAMES, readFixture } from "../accuracy/fixtures.ts";
import { FIREFOX, runInFirefox } from "../support/firefox.ts";

/** It has attention and recurrent state. */
const MODEL = "lfm2";

/** A shader for each way in which any family joins fragments, in each format, with no optional feature. */
async function everyShader() {
  const shaders = new Map();
  for (const name of FIXTURE_NAMES) {
    const graph = await readGraph(await openFolderSource(readFixture(name).folder));
    // Only these two are wide enough to quantise.
    const quantized = ["llama", "granitemoe"].includes(name) ? [["q8", "q8"], ["q4"]] : [];
    for (const [quantization, kvQuantization] of [["none"], ...quantized]) {
      const compiled = compileGraph(graph, { quantization, kvQuantization, contextLength: 64 });
      const batched = rowProgramsOf(graph, compiled, [8])
        .flat()
        .map((launch) => ({ ...launch, rows: 8 }));
      const launches = [
        ...programsOf(compiled).flat(),
        ...batched,
        ...samplerLaunchesOf(compiled),
        ...copyLaunches(compiled.resources),
      ];
      for (const { part } of compiled.resources.filter(({ kind }) => kind === "matrix")) {
        launches.push({
          name: "repack",
          shader: repackShader(part, part.weight.pieces[0].storage),
          bindings: undefined,
        });
      }
      for (const { name, shader, bindings, rows } of launches) {
        const key = `${rows} ${shader.fragments}`;
        const bound = { has: (binding) => !bindings || bindings[binding] !== undefined };
        if (!shaders.has(key))
          shaders.set(key, { name, code: compose(await fetchFragments(shader), bound).code });
      }
    }
  }
  return [...shaders.values()];
}

/** Runs in the page. */
async function generate({ createEngine }, { model, shaders, ids }) {
  const engine = await createEngine(`/e2e/fixtures/${model}/`, { quantization: "none" });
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
  const together = await Promise.all([create(body), create({ ...body, n: 2 })]);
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

  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const failures = [];
  for (const { name, code } of shaders) {
    const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
    failures.push(
      ...messages.filter(({ type }) => type === "error").map(({ message }) => `${name}: ${message}`),
    );
  }
  return { logits, whole, abort, streamed, again, together, chat, failures };
}

describe.skipIf(!FIREFOX && !process.env.SHADERLM_REQUIRE_TIERS)("in Firefox", () => {
  const { ids, expected } = readFixture(MODEL);
  const { position, logits } = expected.at(-1);
  let seen;
  beforeAll(async () => {
    const shaders = [...(await everyShader()), { name: "broken", code: "fn" }];
    seen = await runInFirefox(generate, {
      model: MODEL,
      shaders,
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

  test("requests in company get what they get alone", () => {
    const { text } = seen.whole.choices[0];
    expect(seen.together.map(({ choices }) => choices[0].text)).toEqual([text, text]);
  });

  test("a reply follows its schema, and has log-probabilities", () => {
    const [{ message, logprobs }] = seen.chat.choices;
    expect(["yes", "no"]).toContain(JSON.parse(message.content));
    const [first, second] = logprobs.content[0].top_logprobs;
    expect(first.logprob).toBeLessThan(0);
    expect(second.logprob).toBeLessThan(first.logprob);
  });

  test("the shaders of every family and format compile, and a broken one does not", () => {
    expect(seen.failures).toEqual([expect.stringMatching(/^broken:/)]);
  });
});
