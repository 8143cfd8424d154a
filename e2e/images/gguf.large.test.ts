/** Images through llama.cpp's `mmproj` files, and under LoRA adapters, against transformers and PEFT. */
import { copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inspectModel } from "shaderlm";
import { describe, expect, test } from "vitest";
import { failure, folderWith } from "../../src/sources/testing/files.ts";
import { changedGguf } from "../gguf/testing/rewrite.ts";
import { exactEngine, expectReplyOf, IMAGE_FIXTURES, PROJECTORS, sayHello } from "../gguf/testing/sight.ts";
import { runPython } from "../support/llama-cpp.ts";

const MODEL = "tiny-BF16.gguf";

describe.each(["idefics3", "gemma3"])("%s", (name) => {
  const folder = join(PROJECTORS, name);
  const pick = (...names) => names.map((each) => new File([readFileSync(join(folder, each))], each));

  test("with an F16 mmproj beside its path", async () => {
    expect((await inspectModel(join(folder, MODEL))).capabilities).toContain("images");
    await expectReplyOf(folder, await exactEngine(join(folder, MODEL)));
  });

  test("with a picked Q8_0 mmproj", async () => {
    await expectReplyOf(folder, await exactEngine(pick(MODEL, "mmproj-tiny-Q8_0.gguf")));
  });

  test("with an adapter of the encoder and the text model", async () => {
    const adapter = join(folder, "adapter");
    await expectReplyOf(adapter, await exactEngine(folder, { adapter }));
  });
});

test("another family's mmproj is refused at the first image, and the model still chats", async () => {
  const folder = join(PROJECTORS, "idefics3");
  const model = await changedGguf(join(folder, MODEL), ({ metadata }) => {
    const key = "tokenizer.ggml.tokens";
    metadata[key] = metadata[key].map((token) => token.replace("fake_token", "other_token"));
  });
  const llava = folderWith({ [MODEL]: model });
  copyFileSync(join(folder, "mmproj-tiny-F16.gguf"), join(llava, "mmproj-F16.gguf"));
  const engine = await exactEngine(llava);
  expect(engine.info.capabilities).not.toContain("images");
  await expect(expectReplyOf(folder, engine)).rejects.toMatchObject(
    failure("unsupported-architecture", "mmproj-F16.gguf"),
  );
  expect((await sayHello(engine)).usage.completion_tokens).toBe(1);
});

const CHECKPOINTS = readdirSync(IMAGE_FIXTURES).filter((name) =>
  existsSync(join(IMAGE_FIXTURES, name, "high.bin")),
);

test.each(CHECKPOINTS)("an adapter of every linear of the encoder, over safetensors: %s", async (name) => {
  const adapter = join(folderWith({}), name);
  runPython(join(import.meta.dirname, "../reference/image_adapters.py"), join(adapter, ".."), name);
  await expectReplyOf(adapter, await exactEngine(join(IMAGE_FIXTURES, name), { adapter }));
});
