import { expect, test } from "vitest";
import { loadText } from "./load.ts";
import { readVocabularyFiles } from "./vocabulary-files.ts";

const VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "b", "[E1]"];
const filesOf = (vocabulary, json = {}) => ({
  readText: async (name) => (name === "vocab.txt" ? vocabulary : undefined),
  readJson: async (name) => json[name],
});

test("additional special tokens stay whole, and spaces at the ends of lines do not count", async () => {
  const files = filesOf(VOCABULARY.join(" \n"), {
    "added_tokens.json": { "[E2]": 7 },
    "special_tokens_map.json": { additional_special_tokens: ["[E1]", { content: "[E2]" }] },
  });
  expect((await loadText(files)).tokenizer.encode("A [E1] b[E2]")).toEqual([4, 6, 5, 7]);
});

test.for([
  [{ "config.json": { tokenizer_class: "BertJapaneseTokenizer" } }, {}],
  [{}, { word_tokenizer_type: "mecab" }],
])("another tokenizer with a vocab.txt is not taken for BERT's: %#", async ([json, settings]) => {
  expect(await readVocabularyFiles(filesOf(VOCABULARY.join("\n"), json), settings)).toBeUndefined();
});
