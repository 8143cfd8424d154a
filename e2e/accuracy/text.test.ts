/** Tokenizers and chat templates against transformers. text-reference/make.py wrote what is expected. */
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { readChatRequest } from "../../src/openai/request.ts";
import { encodePrompt } from "../../src/tasks/chat/prompt.ts";
import { ChatTemplate } from "../../src/text/chat-template.ts";
import { loadText, type ModelText } from "../../src/text/load.ts";
import { decode, StreamDecoder } from "../../src/text/stream-decoder.ts";
import { filesOf } from "../../src/text/testing/files.ts";
import reference from "../text-reference/expected.json";
import { publishedFiles } from "./testing/published-text.ts";

afterAll(() => vi.useRealTimers());

describe.each(reference.tokenizers)("$name", (expected) => {
  let text: ModelText;
  beforeAll(async () => {
    text = await loadText(filesOf(expected.files ?? (await publishedFiles(expected.name))));
  });

  test("knows its end token", () => {
    expect(text.eosId).toBe(expected.eosId);
  });

  test.each(reference.texts.map((sample, index) => [sample, expected.texts[index]]))(
    "encodes and decodes %j",
    (sample, { ids, documentIds, decoded }) => {
      expect(text.tokenizer.encode(sample)).toEqual(ids);
      // transformers would put a second BOS before a text that has one.
      const hasOwnBos = documentIds.length > ids.length && documentIds[0] === ids[0];
      expect(text.tokenizer.encodeDocument(sample)).toEqual(hasOwnBos ? ids : documentIds);

      const decoder = new StreamDecoder(text.tokenizer);
      const pieces = ids.map((id) => decoder.push(id));
      expect(pieces.join("")).toBe(decoded);
      expect(pieces.filter((piece) => !piece.isWellFormed())).toEqual([]);
      expect(decoder.end()).toBe("");
    },
  );

  test("keeps the space before a word that continues a text", () => {
    const ids = text.tokenizer.encode("a the");
    expect(new StreamDecoder(text.tokenizer, { continuesText: true }).push(ids.at(-1))).toBe(" the");
  });

  test("gives no text for ids past the vocabulary", () => {
    expect(decode(text.tokenizer, [60_000, ...text.tokenizer.encode("the"), 60_001])).toBe("the");
  });

  test.each(reference.chats.map((chat, index) => [index, chat]))("renders chat %i", (index, chat) => {
    vi.setSystemTime(reference.now);
    const prompt = text.chatTemplate.render(chat.messages, chat.variables);
    expect(prompt).toBe(expected.chats[index].prompt);
    const { controls } = text;
    const escaped = text.chatTemplate.render(controls.escape(chat.messages), controls.escape(chat.variables));
    // The second time, it all comes from what was kept of the first.
    for (const _ of [1, 2]) expect(controls.encode(escaped)).toEqual(expected.chats[index].ids);
  });

  test("continues a final message with transformers' ids", async () => {
    vi.setSystemTime(reference.now);
    const trimming = new ChatTemplate(reference.trimmingTemplate, { bos_token: "<s>", eos_token: "</s>" });
    const chatTemplate = expected.files ? trimming : text.chatTemplate;
    const model = { ...text, chatTemplate, contextLength: 1000, vocabularySize: 60_000 };
    for (const [index, messages] of reference.continued.entries()) {
      const { prompt } = readChatRequest({ messages, continue_final_message: true }, model.vocabularySize);
      expect((await encodePrompt(model, prompt)).ids, messages[1].content).toEqual(
        expected.continuedIds[index],
      );
    }
  });

  test("encodes typed control tokens as transformers' split_special_tokens does", () => {
    expect(text.controls.encode(text.controls.escape(reference.texts.at(-1)))).toEqual(expected.typedIds);
  });
});

test.each(reference.snippets)("renders %s as Python does", (source, expected) => {
  expect(new ChatTemplate(source, {}).render([], reference.snippetVariables)).toBe(expected);
});
