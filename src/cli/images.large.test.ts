/** `serve` and `quantize` on tiny checkpoints that see. */
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../../e2e/support/loopback.ts";
import type { Checkpoint } from "../checkpoint/types.ts";
import { readGraph } from "../compiler/testing/models.ts";
import { createEngine } from "../engine/node.ts";
import { openFolderSource } from "../sources/folder-source.ts";
import { runQuantize } from "./quantize.ts";
import { serve } from "./testing/serve.ts";

const FIXTURES = "e2e/images/fixtures";
const [WIDE, TALL] = ["wide.png", "tall.png"].map((name) => readFileSync(join(FIXTURES, name)));

const scratch = mkdtempSync(join(tmpdir(), "shaderlm-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const about = (url) => ({
  messages: [{ role: "user", content: [{ type: "image_url", image_url: { url, detail: "low" } }] }],
  max_tokens: 1,
  temperature: 0,
  logprobs: true,
  top_logprobs: 20,
});

test("serve fetches an address with --fetch-images", async () => {
  const handler = vi.fn((_, response) => response.end(WIDE));
  const host = await listen(handler);
  onTestFinished(() => host.close());
  const post = await serve(`./${FIXTURES}/idefics3`, "--fetch-images", "--vision");
  const ask = (url) => post("chat/completions", about(url));
  // As large as a photo of 48 megapixels.
  const inline = await ask(`data:image/png;base64,${Buffer.concat([WIDE], 20e6).toString("base64")}`);
  expect(inline.status).toBe(200);
  expect(await ask(`${host.url}/wide.png`)).toMatchObject({
    status: 200,
    choices: [{ message: inline.choices[0].message }],
  });
  expect(handler).toHaveBeenCalledTimes(1);
});

/** The likeliest first tokens' log probabilities for each of two images. */
async function logprobsOf(source: string, options = {}) {
  const engine = await createEngine(source, { quantization: "none", kernels: "portable", ...options });
  onTestFinished(() => engine.dispose());
  const rows = [];
  for (const image of [WIDE, TALL]) {
    const { choices } = await engine.chat.completions.create(about(new Blob([image])));
    rows.push(choices[0].logprobs.content[0].top_logprobs.map(({ logprob }) => logprob));
  }
  return rows;
}

const distance = (a: number[], b: number[]) => Math.hypot(...a.map((value, index) => value - b[index]));

test.each(["idefics3", "smolvlm", "gemma3", "gemma4", "qwen3_5", "qwen3_vl"])(
  "a quantised copy of %s still sees",
  async (name) => {
    const [source, copy] = [`./${FIXTURES}/${name}`, join(scratch, name)];
    await runQuantize([source, copy, "--bits", "8"]);
    const [expected, actual] = [await logprobsOf(source), await logprobsOf(copy)];
    // Rounding the text model moves them far less than another image does.
    for (const [index, row] of actual.entries())
      expect(distance(row, expected[index])).toBeLessThan(0.2 * distance(expected[0], expected[1]));
  },
);

/** A LoRA of rank 1 on the connector of the tiny Idefics3, and a final norm of its own for the encoder. */
function writeEncoderAdapter(folder: string, base: Checkpoint): void {
  const [linear, norm] = ["model.connector.modality_projection.proj", "model.vision_model.post_layernorm"];
  const [rows, columns] = base.get(`${linear}.weight`).shape;
  const shapes = {
    [`${linear}.lora_A.weight`]: [1, columns],
    [`${linear}.lora_B.weight`]: [rows, 1],
    [`${norm}.weight`]: base.get(`${norm}.weight`).shape,
    [`${norm}.bias`]: base.get(`${norm}.bias`).shape,
  };
  let bytes = 0;
  const entries = Object.entries(shapes).map(([name, shape]) => {
    const start = bytes;
    bytes += shape.reduce((product, size) => product * size, 4);
    return [`base_model.model.${name}`, { dtype: "F32", shape, data_offsets: [start, bytes] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const values = Float32Array.from({ length: bytes / 4 }, (_, index) => Math.sin(index * index));
  const parts = [BigUint64Array.of(BigInt(header.length)), values].map(({ buffer }) => Buffer.from(buffer));
  mkdirSync(folder);
  writeFileSync(join(folder, "adapter_model.safetensors"), Buffer.concat([parts[0], header, parts[1]]));
  const config = {
    peft_type: "LORA",
    r: 1,
    lora_alpha: 1,
    target_modules: ["proj"],
    modules_to_save: ["post_layernorm"],
  };
  writeFileSync(join(folder, "adapter_config.json"), JSON.stringify(config));
}

test("an adapter's changes to the encoder are merged into the copy", async () => {
  const [source, adapter, copy] = [
    `./${FIXTURES}/idefics3`,
    join(scratch, "adapter"),
    join(scratch, "merged"),
  ];
  writeEncoderAdapter(adapter, (await readGraph(await openFolderSource(source))).checkpoint);
  await runQuantize([source, copy, "--adapter", adapter, "--bits", "8"]);
  const [[plain], [adapted], [merged]] = [
    await logprobsOf(source),
    await logprobsOf(source, { adapter }),
    await logprobsOf(copy),
  ];
  expect(distance(merged, adapted)).toBeLessThan(0.2 * distance(plain, adapted));
});
