/** A single file of 5 GB, downloaded and then read from the cache, in bounded JavaScript memory. */
import { execFile } from "node:child_process";
import {
  closeSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startHub } from "../support/stand-in-hub.ts";

const [WIDTH, INNER, KEYS, LAYERS, VOCABULARY, TOKEN] = [2048, 8192, 512, 21, 263, 7];
const CONFIG = {
  model_type: "llama",
  hidden_size: WIDTH,
  intermediate_size: INNER,
  num_hidden_layers: LAYERS,
  num_attention_heads: 32,
  num_key_value_heads: 8,
  vocab_size: VOCABULARY,
  rms_norm_eps: 1e-6,
  tie_word_embeddings: true,
};
const LAYER_SHAPES = {
  input_layernorm: [WIDTH],
  post_attention_layernorm: [WIDTH],
  "self_attn.q_proj": [WIDTH, WIDTH],
  "self_attn.k_proj": [KEYS, WIDTH],
  "self_attn.v_proj": [KEYS, WIDTH],
  "self_attn.o_proj": [WIDTH, WIDTH],
  "mlp.gate_proj": [INNER, WIDTH],
  "mlp.up_proj": [INNER, WIDTH],
  "mlp.down_proj": [WIDTH, INNER],
};

/** A process of its own, so that the server's buffers are not counted. Garbage is. */
const LOAD = `
  import { createEngine } from "shaderlm";
  let peakBytes = 0;
  let progress;
  const sample = () => (peakBytes = Math.max(peakBytes, process.memoryUsage().arrayBuffers));
  const timer = setInterval(sample, 5);
  const onProgress = (step) => sample((progress = step));
  const options = { hubUrl: process.argv[1], quantization: "none", kernels: "portable", contextLength: 64 };
  const engine = await createEngine("a/b", { ...options, onProgress });
  clearInterval(timer);
  console.log(JSON.stringify({ peakBytes, ...progress, logits: [...(await engine.logits([${TOKEN}]))] }));
  await engine.dispose();`;

/** The layers are a hole in a sparse file, so they add nothing. All that shapes the logits lies past them. */
function writeModel(folder, embeddings) {
  const shapes = Array.from({ length: LAYERS }, (_, layer) =>
    Object.entries(LAYER_SHAPES).map(([name, shape]) => [`layers.${layer}.${name}`, shape]),
  ).flat();
  const header = {};
  let end = 0;
  for (const [name, shape] of [...shapes, ["norm", [WIDTH]], ["embed_tokens", [VOCABULARY, WIDTH]]]) {
    const start = end;
    end += shape.reduce((product, size) => product * size, 4);
    header[`model.${name}.weight`] = { dtype: "F32", shape, data_offsets: [start, end] };
  }
  const head = Buffer.from(`12345678${JSON.stringify(header)}`);
  head.writeBigUInt64LE(BigInt(head.length - 8));
  const tail = Buffer.from(Float32Array.from([...Array(WIDTH).fill(1), ...embeddings]).buffer);
  mkdirSync(folder);
  const file = openSync(join(folder, "model.safetensors"), "w");
  writeSync(file, head);
  writeSync(file, tail, 0, tail.length, head.length + end - tail.length);
  closeSync(file);
  writeFileSync(join(folder, "config.json"), JSON.stringify(CONFIG));
  cpSync(join(import.meta.dirname, "../fixtures", "llama", "tokenizer.json"), join(folder, "tokenizer.json"));
}

test("at most 256 MB are in JavaScript at a time, and offsets past 4 GiB are right", async () => {
  const scratch = mkdtempSync(join(tmpdir(), "shaderlm-"));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const embeddings = Float32Array.from({ length: VOCABULARY * WIDTH }, (_, at) => Math.sin(at * at) / 32);
  writeModel(join(scratch, "model"), embeddings);
  const hub = await startHub({ "a/b": join(scratch, "model") }, { blankHashes: true });
  onTestFinished(hub.close);

  const row = (id) => embeddings.subarray(id * WIDTH, (id + 1) * WIDTH);
  const dot = (id) => row(id).reduce((sum, value, at) => sum + value * row(TOKEN)[at], 0);
  const scale = 1 / Math.sqrt(dot(TOKEN) / WIDTH + CONFIG.rms_norm_eps);
  const expected = Array.from({ length: VOCABULARY }, (_, id) => expect.closeTo(dot(id) * scale, 2));

  for (const isCached of [false, true]) {
    const env = { ...process.env, SHADERLM_CACHE: join(scratch, "cache") };
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ["--input-type=module", "-e", LOAD, hub.url],
      { env },
    );
    const { peakBytes, totalBytes, cachedBytes, logits } = JSON.parse(stdout);
    console.log(
      `${isCached ? "Cached" : "Downloaded"}: ${totalBytes} bytes, at most ${peakBytes} in arrays.`,
    );
    expect(totalBytes).toBeGreaterThan(5e9);
    expect(cachedBytes).toBe(isCached ? totalBytes : 0);
    expect(peakBytes).toBeLessThanOrEqual(256e6);
    expect(logits).toEqual(expected);
  }
});
