/** `npm run bench:embeddings -- FOLDER`: shaderlm and Transformers.js on WebGPU embed the same texts. */
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import type { JSHandle } from "playwright-core";
import { BENCH_FOLDER, BUILT_FOLDERS, flag, text } from "./command-line.ts";
import type { Setting } from "./embeddings-page.ts";
import { withPageModule } from "./page-module.ts";
import { SPECIAL_TOKENS, textWriter } from "./passages.ts";
import { markdownTable, wholeNumber } from "./report.ts";
import { startServer } from "./server.ts";

type PageModule = typeof import("./embeddings-page.ts");

const TOKENS_EACH = 128;
/** The usual batch of sentence-transformers, which the peer may try beside one batch of all. */
const SMALL_BATCH = 32;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    peers: text(join(BENCH_FOLDER, "peers")),
    dtypes: text("fp32,fp16"),
    texts: text("256"),
    "warm-ups": text("3"),
    runs: text("7"),
    unsafe: flag,
    software: flag,
  },
});
const [folder] = positionals;
if (!folder) throw new Error("Name a folder that holds all-MiniLM-L6-v2, with its ONNX files in onnx/.");
const [textCount, warmUps, runCount] = [
  Number(values.texts),
  Number(values["warm-ups"]),
  Number(values.runs),
];

const write = textWriter(folder);
// No text comes twice.
const runs = Array.from({ length: warmUps + runCount }, () =>
  Array.from({ length: textCount }, () => write(TOKENS_EACH - SPECIAL_TOKENS)),
);
const server = await startServer({
  ...BUILT_FOLDERS,
  peers: resolve(values.peers, "node_modules"),
  model: resolve(folder),
});

function measure(setting: Setting) {
  const url = `${server.url}/bench/embeddings-page.js`;
  return withPageModule({ ...values, url }, async (module: JSHandle<PageModule>) => {
    const adapter = await module.evaluate(({ describeAdapter }) => describeAdapter());
    const result = await module.evaluate(
      async ({ measure }, given) => JSON.stringify(await measure(...given)),
      [setting, runs, TOKENS_EACH] as [Setting, string[][], number],
    );
    return { adapter, ...(JSON.parse(result) as { samplesMs: number[]; vectors: number[][] }) };
  });
}

const dot = (a: number[], b: number[]) => a.reduce((sum, value, index) => sum + value * (b[index] ?? NaN), 0);
const cosine = (a: number[], b: number[]) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
const medianOf = (samplesMs: number[]) =>
  samplesMs.slice(warmUps).sort((a, b) => a - b)[runCount >> 1] ?? NaN;

const ours = await measure({ engine: "shaderlm" });
const rowOf = (name: string, { samplesMs, vectors }: typeof ours) => [
  name,
  medianOf(samplesMs).toFixed(1),
  wholeNumber((1000 * textCount) / medianOf(samplesMs)),
  (medianOf(samplesMs) / medianOf(ours.samplesMs)).toFixed(2),
  Math.min(...ours.vectors.map((vector, index) => cosine(vector, vectors[index] ?? []))).toFixed(6),
  samplesMs.map(Math.round).join(" "),
];
const rows = [rowOf("shaderlm", ours)];
for (const dtype of values.dtypes.split(",").filter(Boolean)) {
  for (const batch of new Set([textCount, Math.min(textCount, SMALL_BATCH)])) {
    const name = `Transformers.js, ${dtype}, batches of ${batch}`;
    await measure({ engine: "transformers.js", dtype, batch }).then(
      (result) => rows.push(rowOf(name, result)),
      (error) => console.error(`${name} failed: ${error}`),
    );
  }
}
console.log(`${ours.adapter}: ${textCount} texts of ${TOKENS_EACH} tokens, median of ${runCount} runs\n`);
const titles = ["Engine", "ms", "Texts a second", "Time over shaderlm's", "Least cosine with shaderlm"];
console.log(markdownTable([...titles, "Every run, with the warm-ups"], rows));
await server.close();
