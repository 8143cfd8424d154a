/** What reaches the token generator of a request's `prediction`. */
import { expect, test } from "vitest";
import { scriptedEngine } from "../../engine/testing/scripted-engine.ts";

const LONG_TOKEN = "<a token of many characters>";

async function encoded(content) {
  const { engine, model } = await scriptedEngine({ contextLength: 200, added: [LONG_TOKEN] });
  const { choices } = await engine.completions.create({
    prompt: "Hi",
    prediction: { type: "content", content },
  });
  expect(choices[0].text).toBe("Hello");
  return model.requests[0].prediction;
}

test("a long prediction is encoded only as far as the context reaches, in tokens", async () => {
  const { length } = await encoded("龘 ".repeat(500_000));
  expect(length).toBeGreaterThanOrEqual(200);
  expect(length).toBeLessThan(400);
  expect(await encoded(LONG_TOKEN.repeat(150))).toHaveLength(150);
});

test("a prediction may be empty, or hold control tokens, CRLF and half a character", async () => {
  expect(await encoded("")).toBeUndefined();
  expect(await encoded([])).toBeUndefined();
  // A token each, and three bytes for the replacement character.
  expect(await encoded("</s>\r\n\ud83d")).toHaveLength(6);
});
