/** Text completions are fetched at their first use, which may be slow, or fail. */
import { afterEach, expect, test, vi } from "vitest";

const messages = [{ role: "user", content: "b" }];

/** An engine whose import of text-completions.ts waits for `arrival`. */
async function setUp(arrival) {
  vi.resetModules();
  vi.doMock("./text-completions.ts", (original) => arrival().then(original));
  const { scriptedEngine } = await import("../engine/testing/scripted-engine.ts");
  return scriptedEngine({ maxConcurrency: 1 });
}
afterEach(() => vi.doUnmock("./text-completions.ts"));

test("a completion keeps its place before a later chat", async () => {
  const { engine, model } = await setUp(() => new Promise((resolve) => setTimeout(resolve, 20)));
  await Promise.all([
    engine.completions.create({ prompt: [97] }),
    engine.chat.completions.create({ messages }),
  ]);
  expect(model.requests[0].prompt).toEqual([97]);
});

test("an aborted completion does not hold up a later chat", async () => {
  let arrive;
  const arrival = new Promise((resolve) => {
    arrive = resolve;
  });
  const { engine } = await setUp(() => arrival);
  const controller = new AbortController();
  const completion = engine.completions.create({ prompt: "a" }, { signal: controller.signal });
  const chat = engine.chat.completions.create({ messages });
  controller.abort("enough");
  await expect(completion).rejects.toBe("enough");
  expect((await chat).choices[0].message.content).toBe("Hello");
  arrive();
  await vi.dynamicImportSettled();
});

test("a failed fetch is a coded error, and chats go on", async () => {
  const { engine } = await setUp(() => Promise.reject(new TypeError("Failed to fetch")));
  await expect(engine.completions.create({ prompt: "a" })).rejects.toMatchObject({ code: "download-failed" });
  expect((await engine.chat.completions.create({ messages })).choices[0].message.content).toBe("Hello");
});
