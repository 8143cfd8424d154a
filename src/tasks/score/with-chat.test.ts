import { expect, test } from "vitest";
import { takeTurns } from "../../runtime/turns.ts";
import { withChat } from "./with-chat.ts";

test("scoring waits for the chats before it, and for the generator to stand aside", async () => {
  const events = [];
  const note = (name) => async () => {
    events.push(`${name} starts`);
    await new Promise((resolve) => setImmediate(resolve));
    events.push(`${name} ends`);
  };
  const [scorer, generator] = [
    { run: note("scoring") },
    { generate: note("chat"), standAside: note("aside") },
  ];
  const taskOf = (createHandlers) => ({ graphs: {}, createHandlers });
  const task = withChat(
    taskOf(({ inTurn }) => ({ rerank: () => inTurn((runner) => runner.run()) })),
    taskOf(({ inSharedTurn }) => ({ generate: () => inSharedTurn((runner) => runner.generate()) })),
  );
  const { generate, rerank } = await task.createHandlers(takeTurns({ current: () => [scorer, generator] }));
  await Promise.all([generate(), generate(), rerank(), generate()]);
  expect(events).toEqual([
    ...["chat starts", "chat starts", "chat ends", "chat ends"],
    ...["aside", "scoring", "chat"].flatMap((name) => [`${name} starts`, `${name} ends`]),
  ]);
});
