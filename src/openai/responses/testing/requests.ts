/** What the tests of the Responses API share. */
import { expect } from "vitest";
import { z } from "zod";
import { CALLS, familyEngine } from "../../../engine/testing/families.ts";

export const THOUGHT = "<think>\nHm.\n</think>\n\n";
export const PLACE = CALLS[0][1];
export const CALL = `<tool_call>\n{"name": "weather", "arguments": ${JSON.stringify(PLACE)}}\n</tool_call>`;
export const place = z.object({ city: z.string(), days: z.array(z.int()), metric: z.boolean() });

export const post = (engine, body, init = {}) =>
  engine.fetch("/v1/responses", { method: "POST", body: JSON.stringify(body), ...init });

/** An engine whose prompt is its messages. `replies` are said in turn, and `lastMessages` reads the last prompt. */
export async function engineThatSays(replies, options = {}) {
  // A template that does not name `tool_calls` gets the calls in the content.
  const ending = "{# tool_calls #}";
  const { engine, model, say } = await familyEngine("hermes", { contextLength: 8000, ending, ...options });
  const scripts = replies.map((reply) => {
    say(reply);
    return model.script;
  });
  model.script = () => scripts[Math.min(model.requests.length, scripts.length) - 1];
  const lastMessages = async () => JSON.parse(await engine.detokenize(model.requests.at(-1).prompt));
  return { engine, model, lastMessages };
}

/** Also checks each event's name and number. */
export async function eventsOf(response) {
  const blocks = (await response.text()).split("\n\n");
  expect(blocks.pop()).toBe("");
  return blocks.map((block, index) => {
    const [, type, data] = /^event: (.*)\ndata: ([^\n]*)$/.exec(block);
    const event = JSON.parse(data);
    expect(event).toMatchObject({ type, sequence_number: index });
    return event;
  });
}
