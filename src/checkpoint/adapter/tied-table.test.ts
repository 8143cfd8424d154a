import { expect, test } from "vitest";
import { tiedTable } from "./tied-table.ts";

const catalogOf = (names) => new Map(names.map((name) => [name, { dtype: "F32", shape: [4, 8] }]));

test.each([
  [["model.embed_tokens.weight"], "lm_head.weight"],
  [["transformer.wte.weight"], "lm_head.weight"],
  [["language_model.model.embed_tokens.weight"], "language_model.lm_head.weight"],
  [["model.decoder.embed_tokens.weight"], "proj_out.weight"],
  [["proj_out.weight"], "model.decoder.embed_tokens.weight"],
  [["lm_head.weight", "model.layers.0.norm.weight", "model.norm.weight"], "model.embed_tokens.weight"],
  [["lm_head.weight", "transformer.ln_f.weight"], "transformer.wte.weight"],
])("the other side of the table in %j is %s", (names, otherName) => {
  const catalog = catalogOf(names);
  expect(tiedTable(catalog)).toEqual({ original: [names[0], catalog.get(names[0])], otherName });
});

test.each([
  [["model.embed_tokens.weight", "lm_head.weight"]],
  [["model.decoder.embed_tokens.weight", "proj_out.weight"]],
  [["embeddings.word_embeddings.weight"]],
])("%j has no tied table", (names) => {
  expect(tiedTable(catalogOf(names))).toBeUndefined();
});
