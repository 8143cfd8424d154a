/** SmolVLM-256M as llama.cpp's converter writes it, against the reply that e2e/reference/photos.py recorded. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../../src/sources/testing/files.ts";
import { exactEngine } from "../gguf/testing/sight.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { llamaCppSource, runPython } from "../support/llama-cpp.ts";
import { readPhotoCases, SMOLVLM } from "./photo-accuracy.ts";

test("SmolVLM-256M with its mmproj gives transformers' reply to a photo as one tile", async () => {
  const [model, folder] = [await cachedModel(SMOLVLM), folderWith({})];
  const converter = join(llamaCppSource(), "convert_hf_to_gguf.py");
  runPython(converter, model, "--outtype", "f16", "--outfile", folder);
  runPython(converter, model, "--outtype", "f16", "--outfile", folder, "--mmproj");

  const reference = readPhotoCases().find(({ detail }) => detail === "low");
  const engine = await exactEngine(folder, { contextLength: 256 });
  const url = new Blob([readFileSync(join(import.meta.dirname, "photos", reference.photo))]);
  const content = [
    { type: "image_url", image_url: { url, detail: "low" } },
    { type: "text", text: reference.question },
  ];
  const { choices, usage } = await engine.chat.completions.create({
    messages: [{ role: "user", content }],
    temperature: 0,
    max_tokens: reference.sureTokens,
  });
  expect(usage.prompt_tokens).toBe(reference.promptIds.length);
  const expected = await engine.detokenize(reference.replyIds.slice(0, reference.sureTokens));
  expect(choices[0].message.content.trim()).toBe(expected.trim());
});
