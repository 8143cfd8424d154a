/** Reads what llama.cpp's two benchmark programs print. */

interface SingleTest {
  promptTokens: number;
  decodeTokens: number;
  timesMs: number[];
}

interface BatchedTest {
  requests: number;
  totalMs: number;
  decodeMs: number;
}

/** Of `llama-bench --list-devices`. A BLAS library is listed too, with no memory. */
export function parseGpus(output: string): string[] {
  return Array.from(output.matchAll(/^\s+(\w+: .+) \([1-9]\d* MiB/gm), ([, name = ""]) => name);
}

/** Of `llama-bench -o jsonl`. */
export function parseSingleTests(output: string): SingleTest[] {
  return jsonLines<{ n_prompt: number; n_gen: number; samples_ns: number[] }>(output).map((line) => ({
    promptTokens: line.n_prompt,
    decodeTokens: line.n_gen,
    timesMs: line.samples_ns.map((nanoseconds) => nanoseconds / 1e6),
  }));
}

/** Of `llama-batched-bench --output-format jsonl`. */
export function parseBatchedTests(output: string): BatchedTest[] {
  return jsonLines<{ pl: number; t: number; t_tg: number }>(output).map((line) => ({
    requests: line.pl,
    totalMs: 1000 * line.t,
    decodeMs: 1000 * line.t_tg,
  }));
}

function jsonLines<Line>(output: string): Line[] {
  return output
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));
}
