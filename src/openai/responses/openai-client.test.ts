/** The Responses API under OpenAI's client, unchanged. */
import OpenAI from "openai";
import { zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import { expect, test } from "vitest";
import { collect } from "../../engine/testing/scripted-engine.ts";
import { ShaderLMError } from "../../error.ts";
import { CALL, engineThatSays, PLACE, place, THOUGHT } from "./testing/requests.ts";

const body = { model: "any", input: "Hi" };
const responsesOf = ({ fetch }) => new OpenAI({ apiKey: "none", fetch, maxRetries: 0 }).responses;
const WAYS = {
  parse: (responses, request) => responses.parse(request),
  stream: (responses, request) => responses.stream(request).finalResponse(),
};

test("creates and streams text, from a worker", async () => {
  const { engine } = await engineThatSays([`${THOUGHT}Hello`], { inWorker: true });
  const responses = responsesOf(engine);
  expect(await responses.create(body)).toMatchObject({ model: "test/model", output_text: "Hello" });
  const snapshots = [];
  const stream = responses
    .stream(body)
    .on("response.output_text.delta", ({ snapshot }) => snapshots.push(snapshot));
  const { output } = await stream.finalResponse();
  expect([snapshots.at(-1), output[0].summary[0].text]).toEqual(["Hello", "Hm."]);
});

test.each(Object.keys(WAYS))("%s calls a tool, sends the output back, and returns an object", async (way) => {
  const { engine, lastMessages } = await engineThatSays([THOUGHT + CALL, JSON.stringify(PLACE)]);
  const input = [{ role: "user", content: [{ type: "input_text", text: "Hi" }] }];
  const tools = [zodResponsesFunction({ name: "weather", parameters: place })];
  const ask = () =>
    WAYS[way](responsesOf(engine), {
      ...body,
      input,
      tools,
      text: { format: zodTextFormat(place, "place") },
    });

  const { output } = await ask();
  expect(output).toMatchObject([
    { type: "reasoning", id: expect.stringMatching(/^rs_\w{32}$/) },
    { type: "function_call", parsed_arguments: PLACE },
  ]);
  input.push(...output, { type: "function_call_output", call_id: output[1].call_id, output: "fog" });
  const second = await ask();
  expect(second.output_parsed).toEqual(PLACE);

  input.push(...second.output, { role: "user", content: "Again" });
  await ask();
  expect((await lastMessages()).slice(1)).toMatchObject([
    { reasoning_content: "Hm.", tool_calls: [{ id: output[1].call_id, function: { arguments: PLACE } }] },
    { role: "tool", tool_call_id: output[1].call_id, content: "fog" },
    { role: "assistant", content: JSON.stringify(PLACE) },
    { role: "user" },
  ]);
});

test("throws its own errors, also in the middle of a stream", async () => {
  const { engine, model } = await engineThatSays(["Hello"]);
  const responses = responsesOf(engine);
  await expect(responses.create({ ...body, previous_response_id: "a" })).rejects.toThrow(
    OpenAI.BadRequestError,
  );
  model.gate = () => Promise.reject(new ShaderLMError("gpu-error", "It broke."));
  const failure = { code: "gpu-error", message: expect.stringContaining("It broke.") };
  await expect(collect(await responses.create({ ...body, stream: true }))).rejects.toMatchObject(failure);
  await expect(responses.stream(body).finalResponse()).rejects.toMatchObject(failure);
});

test("hears that no response is stored", async () => {
  const responses = responsesOf((await engineThatSays(["Hello"])).engine);
  const { id } = await responses.create({ ...body, store: true });
  for (const method of ["retrieve", "delete", "cancel"])
    await expect(responses[method](id)).rejects.toMatchObject({ status: 404, code: "not_stored" });
  await expect(responses.inputItems.list(id)).rejects.toThrow("No response is stored");
  await expect(responses.compact(body)).rejects.toMatchObject({ status: 404, code: "unknown_url" });
});
