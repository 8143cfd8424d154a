/** `npm run bench:images -- --model FOLDER`: from a JPEG file to the first token, and a follow-up question. */
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import type { JSHandle } from "playwright-core";
import { BENCH_FOLDER, BUILT_FOLDERS, flag, text } from "./command-line.ts";
import type { Settings } from "./images-page.ts";
import { spreadOfSome } from "./measures.ts";
import { measureEach } from "./page-module.ts";
import { markdownTable } from "./report.ts";
import { startServer } from "./server.ts";

type PageModule = typeof import("./images-page.ts");

const { values } = parseArgs({
  options: {
    model: { type: "string" },
    image: text(join(BENCH_FOLDER, "..", "e2e/images/photos/rocket.jpg")),
    engines: text("shaderlm"),
    details: text("low,high"),
    quantization: text("auto"),
    kernels: text("auto"),
    peers: text(join(BENCH_FOLDER, "peers")),
    "peer-options": text("{}"),
    runs: text("21"),
    unsafe: flag,
    software: flag,
  },
});
if (!values.model) throw new Error("Give --model a folder that holds SmolVLM-256M-Instruct.");
const jpeg = readFileSync(values.image);
if (jpeg.readUint16BE(0) !== 0xffd8) throw new Error(`${values.image} is no JPEG file.`);

const server = await startServer({
  ...BUILT_FOLDERS,
  peers: resolve(values.peers, "node_modules"),
  model: resolve(values.model),
});

const rows: string[][] = [];

async function measureEngine(engine: string, module: JSHandle<PageModule>): Promise<void> {
  const { quantization, kernels } = values;
  const settings: Settings = {
    engine,
    options: engine === "shaderlm" ? { quantization, kernels } : JSON.parse(values["peer-options"]),
    jpegBase64: jpeg.toString("base64"),
    details: values.details.split(",") as Settings["details"],
    runs: Number(values.runs),
  };
  const { description, results } = await module.evaluate(({ measure }, given) => measure(given), settings);
  console.log(`${engine} on ${description}`);
  for (const { name, turns } of results) {
    const { median, lowest, highest } = spreadOfSome(turns.map(({ firstTokenMs }) => firstTokenMs));
    const times = [median, lowest, highest].map((ms) => ms.toFixed(1));
    const { promptTokens, cachedTokens, reply } = turns.at(-1) ?? {};
    rows.push([engine, name, ...times, `${promptTokens}`, `${cachedTokens}`, JSON.stringify(reply)]);
  }
}

await measureEach(
  values.engines.split(","),
  { ...values, url: `${server.url}/bench/images-page.js` },
  measureEngine,
);
await server.close();
const titles = ["Engine", "Request", "Median ms", "Fastest", "Slowest", "Prompt tokens", "Cached", "Reply"];
console.log(`\nTo the first token, over ${values.runs} runs\n\n${markdownTable(titles, rows)}`);
