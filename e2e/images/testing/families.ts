/** Holds the tiny checkpoints that see against what e2e/reference/images.py recorded. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { createEngine } from "../../../src/engine/node.ts";
import { Runner } from "../../../src/generation/runner.ts";
import { Readback } from "../../../src/gpu/readback.ts";
import { setUp } from "../../../src/runtime/work.ts";
import { ImageEncoder } from "../../../src/tasks/chat/images/encoder.ts";
import { relativeError } from "../../accuracy/distances.ts";
import { readBytes, splitRows } from "../../accuracy/fixtures.ts";
import { MAX_RELATIVE_ERROR } from "../../accuracy/testing/tiny-models.ts";

export const IMAGE_FIXTURES = join(import.meta.dirname, "..", "fixtures");

/** Run by `npm test`, in the portable tier. */
export const SAMPLE = ["idefics3", "qwen3_vl"];
export const FAMILY_NAMES = [
  ...SAMPLE,
  ...["smolvlm", "gemma3", "gemma4", "gemma4-bidirectional", "qwen3_5", "qwen3_5_moe", "qwen3_vl_moe"],
];

const TOP_LOGPROBS = 20;
/** These tokenizers have a token for each byte, whose id is its value, and then these. */
const MERGED = ["\n\n", "\n\n\n"];

export function readReference(folder, detail) {
  const reference = JSON.parse(readFileSync(join(folder, "reference.json"), "utf8"), (key, value) =>
    key === "image_url" ? { url: new Blob([readFileSync(join(IMAGE_FIXTURES, value.url))]), detail } : value,
  );
  const { promptIds, replyIds, images } = reference[detail];
  const logits = splitRows(new Float32Array(readBytes(join(folder, `${detail}.bin`))), replyIds.length);
  const tiles = images.flatMap((image) => image.tiles);
  return { messages: reference.messages, promptIds, replyIds, logits, tiles };
}

/** Gives the size and hash of each tile that the encoder has read since the last call. */
function watchTiles(deviceOf) {
  const { encode } = ImageEncoder.prototype;
  const tiles = [];
  async function describeTile(image, { left, top, width, height, sizes }) {
    const readback = new Readback(deviceOf(), image);
    const pixels = new Uint8Array(await readback.read().finally(() => readback.destroy()));
    const hash = createHash("sha256");
    for (let y = top; y < top + height; y++) {
      const start = 4 * (y * sizes.at(-1).width + left);
      hash.update(pixels.subarray(start, start + 4 * width).filter((_, index) => index % 4 < 3));
    }
    return { width, height, sha256: hash.digest("hex") };
  }
  const spy = vi.spyOn(ImageEncoder.prototype, "encode").mockImplementation(function* (view) {
    yield setUp(() => tiles.push(describeTile(this.canvas.image, view)));
    yield* encode.call(this, view);
  });
  onTestFinished(() => spy.mockRestore());
  return () => Promise.all(tiles.splice(0));
}

/** The public API shows neither a chat's ids nor all of its logits, so these come from the runner. */
function watchRunner() {
  const spy = vi.spyOn(Runner.prototype, "generate");
  onTestFinished(() => spy.mockRestore());
  const programs = () => spy.mock.contexts.at(-1).programs;
  return {
    device: () => programs().executor.device,
    promptIds: () => spy.mock.lastCall[0].prompt,
    async lastLogits() {
      const { executor, buffers, vocabularySize } = programs();
      const readback = new Readback(executor.device, executor.bufferOf(buffers.logits));
      return new Float32Array(await readback.read().finally(() => readback.destroy()), 0, vocabularySize);
    },
  };
}

/** The error of a token's `top_logprobs`, measured as that of the logits which they imply. */
function logprobsError({ top_logprobs }, logits) {
  const logTotal = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0));
  const known = top_logprobs.filter(({ token, bytes }) => bytes.length === 1 || MERGED.includes(token));
  expect(known.length).toBeGreaterThan(TOP_LOGPROBS / 2);
  const idOf = ({ token, bytes }) => (bytes.length === 1 ? bytes[0] : 256 + MERGED.indexOf(token));
  return relativeError(
    Float32Array.from(known, ({ logprob }) => logprob + logTotal),
    Float32Array.from(known, (each) => logits[idOf(each)]),
  );
}

/** `tier` is the one that the engine must end up in. */
export async function expectReference(folder, { tier, details = ["high", "low"], ...options }) {
  const runner = watchRunner();
  const takeTiles = watchTiles(runner.device);
  const onWarning = vi.fn();
  const kernels = tier === "portable" ? "portable" : "auto";
  // A checked draft would leave other rows' logits in the buffer.
  const engine = await createEngine(folder, { kernels, speculation: false, onWarning, ...options });
  onTestFinished(() => engine.dispose());
  expect(engine.info.kernelTier).toBe(tier);

  for (const [index, detail] of details.entries()) {
    const { messages, promptIds, replyIds, logits, tiles } = readReference(folder, detail);
    const ask = (fields) => engine.chat.completions.create({ messages, temperature: 0, ...fields });
    const errors = [];
    // A request leaves its last logits. The first request prefills, and the others decode ever further.
    for (const [step, expected] of logits.entries()) {
      await ask({ max_tokens: step + 1 });
      errors.push(relativeError(await runner.lastLogits(), expected));
      if (step > 0) continue;
      expect(runner.promptIds(), `the ids at ${detail} detail`).toEqual(promptIds);
      const encoded = await takeTiles();
      // Gemma 3 has only one detail, so the prefix cache may serve the second.
      const isRepeat = index > 0 && `${promptIds}` === `${readReference(folder, details[0]).promptIds}`;
      if (!isRepeat || encoded.length > 0) expect(encoded, `the pixels at ${detail} detail`).toEqual(tiles);
    }

    const { choices, usage } = await ask({
      max_tokens: replyIds.length,
      logprobs: true,
      top_logprobs: TOP_LOGPROBS,
    });
    const { content } = choices[0].logprobs;
    expect(Math.max(...errors), `the logits at ${detail} detail: ${errors}`).toBeLessThanOrEqual(
      MAX_RELATIVE_ERROR,
    );
    expect(usage.prompt_tokens).toBe(promptIds.length);
    expect(content.flatMap(({ bytes }) => bytes)).toEqual(replyIds);
    for (const [step, entry] of content.entries())
      expect(logprobsError(entry, logits[step]), `logprobs ${step}`).toBeLessThanOrEqual(MAX_RELATIVE_ERROR);
  }
  expect(onWarning.mock.calls).toEqual([]);
  return engine.info;
}

/** How far the reply's first logits are from transformers' with the default options, which round more. */
export async function errorByDefault(folder) {
  const runner = watchRunner();
  const onWarning = vi.fn();
  const engine = await createEngine(folder, { speculation: false, onWarning });
  onTestFinished(() => engine.dispose());
  const { messages, logits } = readReference(folder, "low");
  await engine.chat.completions.create({ messages, temperature: 0, max_tokens: 1 });
  expect(onWarning.mock.calls).toEqual([]);
  return relativeError(await runner.lastLogits(), logits[0]);
}

export function testFamilies(names, tier) {
  test.for(names)("%s gives transformers' ids, pixels, logits and reply", async (name) => {
    await expectReference(join(IMAGE_FIXTURES, name), { tier, quantization: "none" });
  });
}
