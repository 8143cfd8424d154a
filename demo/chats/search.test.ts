import { expect, test } from "vitest";
import { matchOf, wordsOf } from "./search.ts";

const find = (text, query) => matchOf({ title: "Notes", messages: [{ id: "a", text }] }, wordsOf(query));

test.each([
  ["Un café, İstanbul", "CAFE", "café"],
  ["Un cafe\u0301, İstanbul", "istanbul", "İstanbul"],
  ["It doesn't", "doesn’t", "doesn't"],
  ["ΟΔΟΣΤΡΩΜΑ", "οδός", "ΟΔΟΣ"],
  ["请先备份。", "备份", "备份"],
  ["한국어 공부", "공부", "공부"],
  ["a[0] = c++", "notes c++", "c++"],
])("in “%s”, “%s” finds “%s”", (text, query, found) => {
  expect(find(text, query).excerpt.found).toBe(found);
});

test.each([
  ["мой", "мои"],
  ["한국어", "하"],
  ["tea and coffee", "tea milk"],
])("in “%s”, “%s” finds nothing", (text, query) => {
  expect(find(text, query)).toBeUndefined();
});
