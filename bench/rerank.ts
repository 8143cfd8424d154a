/** `npm run bench:rerank -- RERANKER EMBEDDER`: two models of one shape rerank and embed the same passages. */
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import type { JSHandle } from "playwright-core";
import { BUILT_FOLDERS, flag, text } from "./command-line.ts";
import { withPageModule } from "./page-module.ts";
import { SPECIAL_TOKENS, textWriter } from "./passages.ts";
import { markdownTable } from "./report.ts";
import { startServer } from "./server.ts";

type PageModule = typeof import("./embeddings-page.ts");

const PASSAGE_TOKENS = 128;
/** A short question. A pair also has one more [SEP] than its passage alone. */
const QUERY_TOKENS = 8;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    passages: text("100"),
    "warm-ups": text("10"),
    runs: text("21"),
    unsafe: flag,
    software: flag,
  },
});
const [reranker, embedder] = positionals;
if (!reranker || !embedder)
  throw new Error("Name two folders, which hold ms-marco-MiniLM-L6-v2 and all-MiniLM-L6-v2.");
const [warmUps, runCount] = [Number(values["warm-ups"]), Number(values.runs)];

const write = textWriter(reranker);
const requests = Array.from({ length: warmUps + runCount }, () => ({
  query: write(QUERY_TOKENS),
  documents: Array.from({ length: Number(values.passages) }, () => write(PASSAGE_TOKENS - SPECIAL_TOKENS)),
}));
const server = await startServer({
  ...BUILT_FOLDERS,
  reranker: resolve(reranker),
  embedder: resolve(embedder),
});
const url = `${server.url}/bench/embeddings-page.js`;
await withPageModule({ ...values, url }, async (module: JSHandle<PageModule>) => {
  const adapter = await module.evaluate(({ describeAdapter }) => describeAdapter());
  const results = await module.evaluate(({ measureRerank }, given) => measureRerank(given), requests);
  const rows = results.map(({ name, tokens, samplesMs }) => {
    const sorted = samplesMs.slice(warmUps).sort((a, b) => a - b);
    return [name, `${tokens}`, ...[runCount >> 1, 0, -1].map((rank) => (sorted.at(rank) ?? NaN).toFixed(1))];
  });
  console.log(`${adapter}: ${values.passages} passages of ${PASSAGE_TOKENS} tokens, ${runCount} runs\n`);
  console.log(markdownTable(["Request", "Tokens", "Median ms", "Fastest", "Slowest"], rows));
});
await server.close();
