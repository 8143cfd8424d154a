/** `npm run bench:speech -- --model FOLDER`: Whisper, from samples to text. */
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import type { JSHandle } from "playwright-core";
import { BENCH_FOLDER, BUILT_FOLDERS, flag, text } from "./command-line.ts";
import { spreadOfSome } from "./measures.ts";
import type { Transcript } from "./page/transcribers.ts";
import { measureEach, reportFailure } from "./page-module.ts";
import { kernelTable, markdownTable } from "./report.ts";
import { startServer } from "./server.ts";
import type { Workload } from "./speech-page.ts";

type PageModule = typeof import("./speech-page.ts");
type Loaded = JSHandle<Awaited<ReturnType<PageModule["load"]>>>;

const MOST_LONG_RUNS = 3;
/** Enough for all of one window. */
const MOST_PRINTED_CHARACTERS = 600;

const { values } = parseArgs({
  options: {
    model: { type: "string" },
    engines: text("shaderlm"),
    measures: text("window,concurrent-8,ten-minutes"),
    quantization: text("auto"),
    kernels: text("auto"),
    peers: text(join(BENCH_FOLDER, "peers")),
    "peer-options": text("{}"),
    runs: text("21"),
    profile: flag,
    unsafe: flag,
    software: flag,
  },
});
if (!values.model) throw new Error("Give --model a folder that holds Whisper.");
const runs = Number(values.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error("Give --runs a positive whole number.");

const WORKLOADS = new Map<string, Workload>([
  ["window", { requests: 1, seconds: 30, runs }],
  ["concurrent-8", { requests: 8, seconds: 30, runs }],
  ["ten-minutes", { requests: 1, seconds: 600, runs: Math.min(runs, MOST_LONG_RUNS) }],
]);
const measures = values.measures.split(",").map((name) => {
  const workload = WORKLOADS.get(name);
  if (!workload) throw new Error(`The measures are ${[...WORKLOADS.keys()].join(", ")}.`);
  return { name, workload };
});

const server = await startServer({
  ...BUILT_FOLDERS,
  recordings: join(BENCH_FOLDER, "..", "e2e/speech/recordings"),
  peers: resolve(values.peers, "node_modules"),
  model: resolve(values.model),
});

/** Prints the text, and returns the table's figures. Requests that disagree show as several values. */
async function measure(loaded: Loaded, name: string, workload: Workload): Promise<string[]> {
  const samples = await loaded.evaluate(({ measure }, given) => measure(given), workload);
  const transcripts = samples.flatMap((sample) => sample.transcripts);
  const distinct = (field: keyof Transcript) => [...new Set(transcripts.map((each) => `${each[field]}`))];
  const { median, lowest, highest } = spreadOfSome(samples.map(({ ms }) => ms));
  const timesRealTime = (1000 * workload.requests * workload.seconds) / median;
  console.log(`\n${name}: ${median.toFixed(1)} ms`);
  for (const heard of distinct("text")) {
    const rest = heard.length - MOST_PRINTED_CHARACTERS;
    console.log(
      heard.slice(0, MOST_PRINTED_CHARACTERS).trim() + (rest > 0 ? `… (${rest} more characters)` : ""),
    );
  }
  return [
    `${samples.length}`,
    ...[median, lowest, highest, timesRealTime].map((figure) => figure.toFixed(1)),
    ...(["tokens", "windows", "temperature"] as const).map((field) => distinct(field).join(", ")),
  ];
}

async function printProfile(loaded: Loaded): Promise<void> {
  const profile = await loaded.evaluate(({ profile }) => profile?.());
  if (!profile) return;
  const programs = { Encoder: profile.prefill, "Decode step": profile.decode };
  for (const [title, { dispatches, ms, kernels }] of Object.entries(programs))
    console.log(`\n${title}: ${dispatches} dispatches in ${ms.toFixed(3)} ms\n\n${kernelTable(kernels)}`);
}

const rows: string[][] = [];

async function measureEngine(engine: string, module: JSHandle<PageModule>): Promise<void> {
  const isOurs = engine === "shaderlm";
  const { quantization, kernels } = values;
  const options: object = isOurs ? { quantization, kernels } : JSON.parse(values["peer-options"]);
  const loaded = await module.evaluateHandle(({ load }, given) => load(given), { engine, options });
  console.log(`\n${engine} on ${await loaded.evaluate(({ description }) => description)}`);
  for (const { name, workload } of measures.filter(({ name }) => isOurs || name === "window")) {
    await reportFailure(`${engine}, ${name}`, async () => {
      rows.push([engine, name, ...(await measure(loaded, name, workload))]);
    });
  }
  if (values.profile) await printProfile(loaded);
}

await measureEach(
  values.engines.split(","),
  { ...values, url: `${server.url}/bench/speech-page.js` },
  measureEngine,
);
await server.close();
const timeTitles = ["Runs", "Median ms", "Fastest", "Slowest", "Times real time"];
const titles = ["Engine", "Measure", ...timeTitles, "Tokens a request", "Windows", "Temperature"];
console.log(`\n${markdownTable(titles, rows)}`);
