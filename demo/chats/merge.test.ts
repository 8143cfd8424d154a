import { expect, test } from "vitest";
import { withMessage } from "./chat.ts";
import { merge } from "./merge.ts";
import { readChat } from "./read-chat.ts";
import FORMAT_2 from "./version-2.json";

const base = { ...FORMAT_2.chats[0], titledBy: undefined };
const stopped = base.messages[4];
const grown = (text) => withMessage(base, { ...stopped, text });
const regenerated = (id) => ({ ...withMessage(base, { ...stopped, id }), currentId: id });

test("versions that two tabs add are both kept, in a sound tree", () => {
  const merged = merge(base, regenerated("ours"), structuredClone(regenerated("theirs")));
  expect(merged.messages.slice(-2).map(({ id }) => id)).toEqual(["theirs", "ours"]);
  expect(readChat(merged).currentId).toBe("ours");
});

test("a reply that grows joins a rename, whichever is written first", () => {
  const [reply, renamed] = [grown("Seven euros"), { ...base, title: "Mine", titledBy: "user" }];
  const both = { ...reply, title: "Mine", titledBy: "user" };
  expect([merge(base, reply, renamed), merge(base, renamed, reply)]).toEqual([both, both]);
});

test("the model's title never replaces the user's", () => {
  const [user, model] = ["user", "model"].map((titledBy) => ({ ...base, title: titledBy, titledBy }));
  expect([merge(base, user, model), merge(base, model, user)]).toEqual([user, user]);
});

test.each([
  ["both continue one answer", grown("Seven pounds")],
  ["the other replaced an answer", withMessage(base, { ...base.messages[2], text: "Tea." })],
  ["the other removed turns", { ...base, messages: base.messages.slice(0, 5) }],
])("there is no merge if %s", (_, theirs) => {
  expect(merge(base, grown("Seven euros"), theirs)).toBeUndefined();
});
