import { expect, test } from "vitest";
import { spaced } from "./spacing.ts";

test.for([
  ["|", "Hello.", "Hello."],
  ["Say|", "hello", "Say hello"],
  ["Say |", "hello", "Say hello"],
  ["One\n|", "two", "One\ntwo"],
  ["|three", "two", "two three"],
  ["one| three", "two", "one two three"],
  ["one|, three", "two", "one two, three"],
  ["(|)", "aside", "(aside)"],
  ['Say "|".', "hello", 'Say "hello".'],
  ['"One"|"three"', "two", '"One" two "three"'],
  ["你好。|再见", "谢谢。", "你好。谢谢。再见"],
  ["안녕|", "하세요", "안녕 하세요"],
])("%j takes %j as %j", ([marked, words, expected]) => {
  const place = { text: marked.replace("|", ""), caret: marked.indexOf("|") };
  expect(marked.replace("|", spaced(words, place))).toBe(expected);
});
