import { expect, onTestFinished, test, vi } from "vitest";
import { clock, familyEngine, weather } from "../engine/testing/families.ts";
import { post } from "./responses/testing/requests.ts";

test("replies get their ids outside a secure context too", async () => {
  const { engine } = await familyEngine("hermes");
  vi.stubGlobal("crypto", { getRandomValues: crypto.getRandomValues.bind(crypto) });
  onTestFinished(() => vi.unstubAllGlobals());
  const messages = [{ role: "user", content: "Hi" }];
  const chat = await engine.chat.completions.create({ messages, tools: [weather, clock] });
  const completion = await engine.completions.create({ prompt: "Hi", max_tokens: 1 });
  const response = await (await post(engine, { input: "Hi", max_output_tokens: 2 })).json();

  const ids = [chat, ...chat.choices[0].message.tool_calls, completion, response].map(({ id }) => id);
  const prefixes = ids.map((id) => id.replace(/[\da-f]{32}$/, ""));
  expect(prefixes).toEqual(["chatcmpl-", "call_", "call_", "cmpl-", "resp_"]);
  expect(new Set(ids.map((id) => id.slice(-32))).size).toBe(ids.length);
});
