/** Responses and their events, read by hand. */
import { expect, test, vi } from "vitest";
import { ShaderLMError } from "../../error.ts";
import { CALL, engineThatSays, eventsOf, PLACE, post, THOUGHT } from "./testing/requests.ts";

const tools = [{ type: "function", name: "weather", parameters: { type: "object" } }];
const body = { input: "Hi", tools };
const typesOf = (events) =>
  events.map(({ type }) => type.replace("response.", "")).filter((type, at, all) => type !== all[at - 1]);
const withoutIdsAndTimes = (response) =>
  JSON.stringify(response, (key, value) => (/^(id|call_id|\w+_at|timings)$/.test(key) ? undefined : value));

test.each([1, 4, 1000])("events come in OpenAI's order, from batches of %i tokens", async (batchSize) => {
  const { engine } = await engineThatSays([`${THOUGHT}Wait.${CALL}\n${CALL}`], { batchSize });
  const events = await eventsOf(await post(engine, { ...body, stream: true }));
  const item = (...types) => ["output_item.added", ...types, "output_item.done"];
  const call = item("function_call_arguments.delta", "function_call_arguments.done");
  expect(typesOf(events)).toEqual([
    "created",
    "in_progress",
    ...item(
      "reasoning_summary_part.added",
      "reasoning_summary_text.delta",
      "reasoning_summary_text.done",
      "reasoning_summary_part.done",
    ),
    ...item("content_part.added", "output_text.delta", "output_text.done", "content_part.done"),
    ...call,
    ...call,
    "completed",
  ]);

  const { response } = events.at(-1);
  const texts = response.output.map(({ id }) =>
    events.flatMap(({ item_id, delta }) => (item_id === id && delta) || []).join(""),
  );
  expect([...texts.slice(0, 2), ...texts.slice(2).map(JSON.parse)]).toEqual(["Hm.", "Wait.", PLACE, PLACE]);
  expect(response.output).toMatchObject([
    { type: "reasoning", summary: [{ type: "summary_text", text: "Hm." }] },
    {
      type: "message",
      status: "completed",
      content: [{ type: "output_text", text: "Wait.", annotations: [] }],
    },
    ...texts.slice(2).map((json) => ({ type: "function_call", name: "weather", arguments: json })),
  ]);
  const done = events.filter(({ type }) => type === "response.output_item.done");
  expect(done.map(({ item }) => item)).toEqual(response.output);
  expect(withoutIdsAndTimes(await (await post(engine, body)).json())).toBe(withoutIdsAndTimes(response));
});

test("usage counts cached and reasoning tokens", async () => {
  const { engine, model } = await engineThatSays([`${THOUGHT}Hello`]);
  const { usage } = await (await post(engine, body)).json();
  const input_tokens = model.requests[0].prompt.length;
  expect(usage).toMatchObject({
    input_tokens,
    input_tokens_details: { cached_tokens: 1 },
    output_tokens: model.tokenCount,
    output_tokens_details: { reasoning_tokens: "Hm.".length },
    total_tokens: input_tokens + model.tokenCount,
  });
});

test.each([
  [4, ["reasoning"]],
  [12, ["reasoning", "message"]],
  [60, ["reasoning", "message", "function_call"]],
])("a reply that is cut off after %i tokens is incomplete", async (max_output_tokens, types) => {
  const { engine } = await engineThatSays([`${THOUGHT}Wait.${CALL}`]);
  const { type, response } = (
    await eventsOf(await post(engine, { ...body, max_output_tokens, stream: true }))
  ).at(-1);
  expect(type).toBe("response.incomplete");
  expect(response).toMatchObject({
    status: "incomplete",
    incomplete_details: { reason: "max_output_tokens" },
    completed_at: null,
    output: types.map((type) => ({ type, status: type === types.at(-1) ? "incomplete" : "completed" })),
  });
});

test("a reply that says nothing is an empty message", async () => {
  const { engine } = await engineThatSays([""]);
  expect((await (await post(engine, body)).json()).output).toMatchObject([{ content: [{ text: "" }] }]);
});

test.each([1, 3, 1000])(
  "log probabilities are those of the text alone, in batches of %i",
  async (batchSize) => {
    const text = "Hm. é < 😀";
    const { engine } = await engineThatSays([THOUGHT + text + CALL], { batchSize });
    const asked = { ...body, include: ["message.output_text.logprobs"], top_logprobs: 2, stream: true };
    const events = await eventsOf(await post(engine, asked));
    const { logprobs } = events.at(-1).response.output[1].content[0];
    expect(logprobs.flatMap(({ bytes }) => bytes)).toEqual([...new TextEncoder().encode(text)]);
    expect(logprobs[0].top_logprobs).toHaveLength(2);
    expect(events.flatMap((event) => (event.delta && event.logprobs) || [])).toEqual(logprobs);
  },
);

test("a failure in mid-stream is an error event and a failed response, and finishes no call", async () => {
  const { engine, model } = await engineThatSays([CALL]);
  model.gate = () => model.tokenCount > 50 && Promise.reject(new ShaderLMError("gpu-error", "It broke."));
  const events = await eventsOf(await post(engine, { ...body, stream: true }));
  expect(typesOf(events).slice(-3)).toEqual(["function_call_arguments.delta", "error", "failed"]);
  const error = { code: "gpu-error", message: "It broke." };
  expect(events.slice(-2)).toMatchObject([
    { ...error, error },
    { response: { status: "failed", error: { message: "It broke." }, output: [{ status: "incomplete" }] } },
  ]);
  expect((await post(engine, body)).status).toBe(500);
});

test.each(["abort", "abort of a whole reply", "cancel", "cancel before reading"])(
  "%s stops the model",
  async (how) => {
    const { engine, model } = await engineThatSays(["Hello"]);
    const controller = new AbortController();
    const stream = how !== "abort of a whole reply";
    const posting = post(engine, { input: "Hi", ignore_eos: true, stream }, { signal: controller.signal });
    await new Promise((resolve) => {
      model.gate = () => resolve();
    });
    if (how.startsWith("abort")) {
      controller.abort("enough");
      await expect(posting.then((response) => response.text())).rejects.toBe("enough");
    } else {
      const reader = (await posting).body.getReader();
      if (how === "cancel") await reader.read();
      await reader.cancel();
    }
    await vi.waitUntil(() => !model.busy);
    expect(model.tokenCount).toBeLessThan(40);
  },
);

test.each([1, 16, 1000])(
  "text around calls goes back to the model whole, from batches of %i",
  async (batchSize) => {
    const { engine, lastMessages } = await engineThatSays([`Wait.\n${CALL}\nOne more.${CALL}`], {
      batchSize,
    });
    const { output } = await (await post(engine, body)).json();
    await post(engine, { ...body, input: output, max_output_tokens: 1 });
    expect(await lastMessages()).toMatchObject([{ content: "Wait.\nOne more.", tool_calls: [{}, {}] }]);
  },
);

test.each([1, 16, 1000])(
  "log probabilities leave out a call inside the text, in batches of %i",
  async (batchSize) => {
    const { engine } = await engineThatSays([`Wait.\n${CALL}\nBye`], { batchSize });
    const { output } = await (await post(engine, { ...body, top_logprobs: 1 })).json();
    const tokens = output.flatMap(({ content }) => content?.[0].logprobs ?? []);
    expect(tokens.map(({ token }) => token).join("")).toBe("Wait.\nBye");
  },
);
