/**
 * `npm run bench:quantization -- <folder> [--tokens 2000] [--only q4,q8]`: what each way of rounding costs a
 * model, on Dawn. Each position's whole distribution is compared with the unquantised model's.
 *
 * The text is from the last Query of Isaac Newton's Opticks (1730), which is in the public domain.
 */
import { parseArgs } from "node:util";
import { type RoundingVariant, varyRounding } from "../kernels/testing/rounding.ts";
import { openModelFiles } from "../src/checkpoint/model-files.ts";
import { bytesOf } from "../src/compiler/compile.ts";
import { compileToFit, type FitOptions } from "../src/compiler/fit.ts";
import type { TokenGenerator } from "../src/generation/types.ts";
import { dawnGpu } from "../src/gpu/dawn.ts";
import { openDevice } from "../src/gpu/device.ts";
import { Executor } from "../src/runtime/executor.ts";
import { loadWorkload } from "../src/runtime/load.ts";
import { Pacer } from "../src/runtime/pacer.ts";
import { openFolderSource } from "../src/sources/folder-source.ts";
import { textFilesOf } from "../src/sources/text-files.ts";
import { readTask } from "../src/tasks/choose.ts";
import { loadText } from "../src/text/load.ts";
import text from "./opticks.txt?raw";
import { markdownTable } from "./report.ts";

/** The first is the reference. Some of these are not offered by the public API. */
const SETTINGS: Record<string, Omit<FitOptions, "capabilities"> & { rounding?: RoundingVariant }> = {
  none: { quantization: "none" },
  "kv-q8": { quantization: "none", kvQuantization: "q8" },
  q8: { quantization: "q8" },
  "q4-min-max": { quantization: "q4", rounding: { minMax: true } },
  "q4-no-gains": { quantization: "q4", rounding: { gainPower: 0 } },
  "q4-squared-gains": { quantization: "q4", rounding: { gainPower: 2 } },
  q4: { quantization: "q4" },
  "q4-q8-head": { quantization: "q4+" },
};

/** Turns logits into log-probabilities, in place. */
function normalize(logits: Float32Array): Float32Array {
  let [largest, total] = [-Infinity, 0];
  for (const logit of logits) largest = Math.max(largest, logit);
  for (const logit of logits) total += Math.exp(logit - largest);
  const logTotal = largest + Math.log(total);
  for (let token = 0; token < logits.length; token++) logits[token] = (logits[token] ?? 0) - logTotal;
  return logits;
}

/** KL(reference ‖ actual) in nats. */
function divergence(reference: Float32Array, actual: Float32Array): number {
  let sum = 0;
  for (let token = 0; token < reference.length; token++) {
    const log = reference[token] ?? 0;
    sum += Math.exp(log) * (log - (actual[token] ?? 0));
  }
  return sum;
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { tokens: { type: "string", default: "2000" }, only: { type: "string" } },
});
const [folder] = positionals;
if (!folder) throw new Error("Name the folder of an unquantised model.");
const source = await openFolderSource(folder);
const { tokenizer } = await loadText(textFilesOf(source));
const ids = tokenizer.encodeDocument(text).slice(0, Number(values.tokens) + 1);
const positions = ids.length - 1;
const task = await readTask(await openModelFiles(source), { contextLength: ids.length });

const reference: Float32Array[] = [];
const rows: string[][] = [];
for (const [name, options] of Object.entries(SETTINGS)) {
  if (reference.length > 0 && values.only?.split(",").includes(name) === false) continue;
  const progressMs: number[] = [];
  const onProgress = () => progressMs.push(performance.now());
  const device = await openDevice(await dawnGpu());
  // Without int8 products no activation is rounded, so the figures are the weights' alone.
  const capabilities = { ...device.capabilities, int8Dot: false };
  const compiled = compileToFit(task.graphs, { ...options, capabilities });
  const executor = new Executor(device);
  varyRounding(executor.pipelines, options.rounding ?? {});
  const model = (await loadWorkload(
    task,
    { compiled, executor, pacer: new Pacer() },
    { onProgress },
  )) as TokenGenerator;
  let [surprise, distance] = [0, 0];
  for (let position = 0; position < positions; position++) {
    const logs = normalize(await model.logits(ids.slice(0, position + 1)));
    surprise -= logs[ids[position + 1] ?? 0] ?? 0;
    distance += divergence(reference[position] ?? logs, logs);
    reference[position] ??= logs;
  }
  const uploadMs = (progressMs.at(-1) ?? 0) - (progressMs[0] ?? 0);
  const row = [
    name,
    (bytesOf(compiled, "matrix", "vector") / 1e6).toFixed(1),
    Math.exp(surprise / positions).toFixed(2),
    (distance / positions).toFixed(5),
    (uploadMs / 1000).toFixed(2),
  ];
  console.error(row.join("  "));
  rows.push(row);
  device.destroy();
}
console.log(`${folder}, ${positions} tokens\n`);
console.log(markdownTable(["Setting", "Weights (MB)", "Perplexity", "Mean KL", "Upload (s)"], rows));
