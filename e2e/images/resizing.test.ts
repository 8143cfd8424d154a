/** Sizes against transformers' processors, and resized pixels against Pillow's. */
import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { readVision } from "../../models/vision.ts";
import { Fields } from "../../src/fields.ts";
import { Pipelines } from "../../src/gpu/pipelines.ts";
import { Readback } from "../../src/gpu/readback.ts";
import { openTestDevice } from "../../src/gpu/testing/devices.ts";
import { Scope } from "../../src/graph/index.ts";
import { Canvas } from "../../src/tasks/chat/images/canvas.ts";
import { blocksOf } from "../../src/tasks/chat/images/encoder.ts";
import expected from "./resizing.json" with { type: "json" };

const sizeOf = ([width, height]) => ({ width, height });

function pattern({ width, height }) {
  const pixels = new Uint32Array(width * height).map((_, index) => {
    const [x, y] = [index % width, Math.floor(index / width)];
    const green = ((Math.floor(x / 3) + Math.floor(y / 5)) % 2) * 255;
    return ((x * 7 + y * 13 + x * y) % 256) | (green << 8) | (((x ^ y) % 256) << 16) | (index << 24);
  });
  return { width, height, rgba: new Uint8Array(pixels.buffer) };
}

for (const { filter, size, sizes, sha256 } of expected.resizes) {
  const tags = size[0] * size[1] > 1e7 ? ["large"] : [];
  test(`${filter} from ${size} to ${sizes.join(" to ")} gives Pillow's bytes`, { tags }, async () => {
    const { device } = await openTestDevice();
    const canvas = await Canvas.open(device, new Pipelines(device), filter);
    const works = sizes.flatMap((next, index) => [
      ...(index
        ? canvas.resize(sizeOf(sizes[index - 1]), sizeOf(next))
        : canvas.draw(pattern(sizeOf(size)), sizeOf(next))),
    ]);
    await device.checked(() => works.map((work) => work.submit()));
    const readback = new Readback(device, canvas.image);
    const rgb = new Uint8Array(await readback.read()).filter((_, index) => index % 4 < 3);
    expect(createHash("sha256").update(rgb).digest("hex")).toBe(sha256);
    readback.destroy();
    canvas.clear();
    expect(device.bytes).toBe(0);
  });
}

describe("at the published settings", () => {
  const visionOf = (config, processor, contextLength = 4096) =>
    readVision({
      config: new Fields(config, "config.json"),
      processor: new Fields(processor, "preprocessor_config.json"),
      root: new Scope(new Map()),
      contextLength,
      hiddenSize: 64,
    });
  const qwenOf = (contextLength) =>
    visionOf(
      { model_type: "qwen3_vl" },
      { size: { shortest_edge: 256 ** 2, longest_edge: 4096 ** 2 } },
      contextLength,
    );
  const blocksFor = (vision, size) =>
    blocksOf(vision.layOut(sizeOf(size), { isLowDetail: false }).views[0], vision);

  test.for(expected.layouts)("an image of $size has transformers' tokens", async ({ size, ...tokens }) => {
    const smol = await visionOf(
      { model_type: "idefics3", scale_factor: 4, vision_config: { image_size: 512, patch_size: 16 } },
      { size: { longest_edge: 2048 }, max_image_size: { longest_edge: 512 } },
    );
    const { markup } = smol.layOut(sizeOf(size), { isLowDetail: false });
    const [, rows, columns] = [...markup.matchAll(/<row_(\d+)_col_(\d+)>/g)].at(-1);
    expect([Number(columns), Number(rows)]).toEqual(tokens.idefics3);
    expect(blocksFor(await visionOf({ model_type: "gemma4" }, {}), size)).toEqual(sizeOf(tokens.gemma4));
    // A quarter of this context is the reference's limit.
    expect(blocksFor(await qwenOf(4096), size)).toEqual(sizeOf(tokens.qwen3_vl));
  });

  test.for([
    [1, 32_768],
    [32_768, 3],
    [8192, 8192],
  ])("Qwen takes %i x %i within its limit, whatever the context", async (size) => {
    for (const contextLength of [16, 4096, 131_072]) {
      const vision = await qwenOf(contextLength);
      const { width, height } = blocksFor(vision, size);
      expect(Math.min(width, height)).toBeGreaterThan(0);
      expect(width * height).toBeLessThanOrEqual(Math.min(vision.maxTokens, contextLength / 4, 2048));
    }
  });
});
