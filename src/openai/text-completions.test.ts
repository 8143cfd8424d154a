/** A list of prompts in one request. */
import { describe, expect, test, vi } from "vitest";
import { collect, failure, nextTask, scriptedEngine } from "../engine/testing/scripted-engine.ts";
import { untilAborted } from "../protocol/backend.ts";
import { bytesOf, EOS } from "../text/testing/files.ts";
import { sumUsage } from "./sum-usage.ts";

describe.each([false, true])("in a worker: %s", (inWorker) => {
  /** The model says its prompt's last token and then its seed, four times. */
  async function setUp() {
    const script = ({ prompt, sampling }) => [
      ...Array(4)
        .fill([prompt.at(-1), ...bytesOf(`${sampling.seed}`)])
        .flat(),
      EOS,
    ];
    const { engine, model } = await scriptedEngine({ script, inWorker });
    return { create: engine.completions.create, model };
  }

  test("choices are numbered prompt by prompt, and each is that of a request of its own", async () => {
    const { create } = await setUp();
    const body = {
      prompt: ["a", bytesOf("xb"), Uint32Array.from(bytesOf("xxc"))],
      n: 2,
      seed: 5,
      logprobs: 0,
    };
    const { choices, usage } = await create(body);
    const texts = ["a5", "a4", "b5", "b4", "c5", "c4"].map((text) => text.repeat(4));
    expect(choices.map(({ index, text }) => [index, text])).toEqual([...texts.entries()]);

    const alone = await Promise.all(body.prompt.map((prompt) => create({ ...body, prompt })));
    expect(choices).toEqual(
      alone.flatMap((reply) => reply.choices).map((choice, index) => ({ ...choice, index })),
    );
    const promptTokens = alone.reduce((sum, reply) => sum + reply.usage.prompt_tokens, 0);
    const counts = {
      prompt_tokens: promptTokens,
      completion_tokens: 54,
      total_tokens: promptTokens + 54,
      prompt_tokens_details: { cached_tokens: 3 },
    };
    expect(usage).toMatchObject(counts);

    const chunks = await collect(
      await create({ ...body, stream: true, stream_options: { include_usage: true } }),
    );
    expect(chunks.at(-1)).toMatchObject({ choices: [], usage: counts });
    for (const { index, text, logprobs } of choices) {
      const own = chunks.flatMap((chunk) => chunk.choices).filter((piece) => piece.index === index);
      expect(own.map((piece) => piece.text).join("")).toBe(text);
      expect(own.flatMap((piece) => piece.logprobs?.text_offset ?? [])).toEqual(logprobs.text_offset);
      expect(own.at(-1).finish_reason).toBe("stop");
    }
  });

  test("a list of one is that prompt", async () => {
    const { create } = await setUp();
    const choicesOf = async (prompt) => (await create({ prompt, seed: 1 })).choices;
    expect(await choicesOf(["hi"])).toEqual(await choicesOf("hi"));
  });

  test.each([
    [{ prompt: ["a", "b".repeat(300)] }, "context-overflow", "prompt\\[1\\]"],
    [{ prompt: ["a", []] }, "invalid-request", "prompt\\[1\\].*empty"],
    [{ prompt: ["a", [1, 300]] }, "invalid-request", "prompt\\[1\\]\\[1\\].*299"],
    [{ prompt: ["a", null] }, "invalid-request", "prompt\\[1\\]"],
    [{ prompt: [1, "a"] }, "invalid-request", "prompt\\[1\\].*token id"],
    [{ prompt: Array(129).fill("a") }, "invalid-request", "prompt.*1 to 128"],
    [{ prompt: Array(9).fill("a"), n: 128 }, "invalid-request", "1152 choices.*1024"],
  ])("a bad list rejects create before anything runs (%#)", async (body, code, words) => {
    const { create, model } = await setUp();
    for (const stream of [false, true])
      await expect(create({ ...body, stream })).rejects.toEqual(failure(code, words));
    expect(model.requests).toEqual([]);
  });

  test.each(["an abort", "a reader that leaves", "a prompt that fails"])(
    "%s stops every prompt",
    async (cause) => {
      const { create, model } = await setUp();
      const warn = vi.spyOn(process, "emitWarning");
      const failing = new AbortController();
      // No prompt gets as far as a token: each waits to be stopped, and the first also to fail.
      model.gate = (request) => {
        const signals = request === model.requests[0] ? [request.signal, failing.signal] : [request.signal];
        return Promise.race(signals.map((signal) => untilAborted(new Promise(() => {}), signal)));
      };
      const controller = new AbortController();
      const stream = await create(
        { prompt: Array(20).fill("a"), stream: true },
        { signal: controller.signal },
      );
      while (model.waitingCount < 12) await nextTask();
      await nextTask();

      if (cause === "an abort") controller.abort(new Error("failed"));
      if (cause === "a prompt that fails") failing.abort(new Error("failed"));
      if (cause === "a reader that leaves") await stream.return();
      else await expect(collect(stream)).rejects.toThrow("failed");
      await vi.waitFor(() => expect([model.runningCount, model.waitingCount]).toEqual([0, 0]));
      expect(warn).not.toHaveBeenCalled();
    },
  );
});

test("the timings of a list count from when its first prompt left the queue", () => {
  const usage = (queued_ms, first_token_ms, total_ms) => ({
    prompt_tokens: 30,
    completion_tokens: 5,
    prompt_tokens_details: { cached_tokens: 10 },
    completion_tokens_details: { accepted_prediction_tokens: 2, rejected_prediction_tokens: 1 },
    timings: { queued_ms, first_token_ms, total_ms },
  });
  expect(sumUsage([usage(400, 50, 200), usage(100, 80, 300)])).toMatchObject({
    completion_tokens_details: { accepted_prediction_tokens: 4, rejected_prediction_tokens: 2 },
    timings: {
      queued_ms: 100,
      first_token_ms: 80,
      total_ms: 500,
      prefill_tokens_per_second: 80,
      decode_tokens_per_second: 20,
    },
  });
});
