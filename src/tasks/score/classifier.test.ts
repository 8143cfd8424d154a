import { expect, test } from "vitest";
import { Fields } from "../../fields.ts";
import { givesTokenTypes } from "./classifier.ts";

test.for([
  [{}, { model_type: "bert" }, true],
  [{}, { model_type: "roberta" }, false],
  [{}, { model_type: "roberta", tokenizer_class: "BertTokenizer" }, true],
  [{ tokenizer_class: "XLMRobertaTokenizer" }, { model_type: "bert" }, false],
  [{ model_input_names: ["input_ids"] }, { model_type: "bert" }, false],
])(
  "with the tokenizer's settings %j and the config %j, token types are given: %s",
  ([tokenizer, config, expected]) => {
    expect(givesTokenTypes({ tokenizer: new Fields(tokenizer, "") }, new Fields(config, ""))).toBe(expected);
  },
);
