import { expect, test } from "vitest";
import { RECITER } from "../../../e2e/speech/testing/tiny.ts";
import { openModelFiles } from "../../checkpoint/model-files.ts";
import { openFolderSource } from "../../sources/folder-source.ts";
import { loadText } from "../../text/load.ts";
import { decode } from "../../text/stream-decoder.ts";
import { promptOf } from "./prompt.ts";

const { tokenizer } = await loadText((await openModelFiles(await openFolderSource(RECITER))).files);
const MODEL = { tokenizer, vocabularySize: 418, startToken: 257, isMultilingual: true, contextLength: 96 };
const idsOf = (prompt, changes) =>
  promptOf({ ...MODEL, ...changes }, { task: "transcribe", prompt }).idsFor("de");

test("a prompt's control tokens and timestamps stay text", () => {
  const text = "a<|endoftext|><|0.00|><|en|>";
  const own = idsOf(text).slice(1, -3);
  expect(Math.max(...own)).toBeLessThan(256);
  expect(decode(tokenizer, own)).toBe(` ${text}`);
});

test("a long prompt keeps its end, within half the context", () => {
  expect(decode(tokenizer, idsOf(`${"a".repeat(500)}z`))).toBe(
    `<|startofprev|>${"a".repeat(46)}z<|startoftranscript|><|de|><|transcribe|>`,
  );
});

test("an English-only model gets no language and no task", () => {
  expect(idsOf(" ", { isMultilingual: false })).toEqual([257]);
});

test("a context too short for any transcript is refused", () => {
  expect(() => idsOf("", { contextLength: 5 })).toThrow(/no room/);
});
