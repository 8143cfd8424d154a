import { expect, test } from "vitest";
import { parseBatchedTests, parseGpus, parseSingleTests } from "./native-output.ts";

// The outputs are those of llama.cpp 3c585b3, with fewer fields.

test("a BLAS library is not a GPU", () => {
  const gpu = "  Vulkan0: llvmpipe (LLVM 23.1.1, 256 bits) (24102 MiB, 23260 MiB free)\n";
  const blas = "  BLAS: MKL (0 MiB, 0 MiB free)\n";
  expect(parseGpus(`Available devices:\n${gpu}${blas}`)).toEqual([
    "Vulkan0: llvmpipe (LLVM 23.1.1, 256 bits)",
  ]);
  expect(parseGpus(`Available devices:\n${blas}`)).toEqual([]);
});

test("llama-bench gives the time of each repeat", () => {
  const output = `{"n_prompt": 512, "n_gen": 256, "n_depth": 0, "samples_ns": [ 2563368202, 1798879275 ],"samples_ts": [ 299.606, 426.932 ]}\n`;
  expect(parseSingleTests(output)).toEqual([
    { promptTokens: 512, decodeTokens: 256, timesMs: [2563.368202, 1798.879275] },
  ]);
});

test("llama-batched-bench gives the time with prefill and without", () => {
  const output = `{"pp": 128, "tg": 256, "pl": 2, "n_kv": 768, "t_pp": 0.022276, "t_tg": 1.419684, "t": 1.441960, "speed": 532.608337}\n\n`;
  expect(parseBatchedTests(output)).toEqual([
    { requests: 2, totalMs: expect.closeTo(1441.96), decodeMs: expect.closeTo(1419.684) },
  ]);
});
