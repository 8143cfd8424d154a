import { expect, test } from "vitest";
import { excerptOf, matches, wordsOf } from "./search.ts";
import FORMAT_2 from "./version-2.json";

const chatWith = (text) => ({ title: "Notes", messages: [{ id: "a", text }] });

test.each([
  ["Un café, İstanbul", "CAFE", "café"],
  ["Un cafe\u0301, İstanbul", "istanbul", "İstanbul"],
  ["It doesn't", "doesn’t", "doesn't"],
  ["ΟΔΟΣΤΡΩΜΑ", "οδός", "ΟΔΟΣ"],
  ["请先备份。", "备份", "备份"],
  ["한국어 공부", "공부", "공부"],
  ["a[0] = c++", "notes c++", "c++"],
])("in “%s”, “%s” finds “%s”", (text, query, found) => {
  expect(matches(chatWith(text), wordsOf(query))).toBe(true);
  expect(excerptOf(chatWith(text), wordsOf(query)).found).toBe(found);
});

test.each([
  ["мой", "мои"],
  ["한국어", "하"],
  ["tea and coffee", "tea milk"],
])("in “%s”, “%s” finds nothing", (text, query) => {
  expect(matches(chatWith(text), wordsOf(query))).toBe(false);
});

test("the excerpt is from the version that is shown, if that has the word", () => {
  const chat = { ...FORMAT_2.chats[0], currentId: "h" };
  expect(["much", "seven"].map((word) => excerptOf(chat, [word]).messageId)).toEqual(["g", "f"]);
});
