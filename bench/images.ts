/** `npm run bench:images -- --model FOLDER`: from a JPEG file to the first token, and a follow-up question. */
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { launchChromium } from "./chromium.ts";
import type { Settings } from "./images-page.ts";
import { BENCH_FOLDER } from "./options.ts";
import { markdownTable } from "./report.ts";
import { startServer } from "./server.ts";

const text = (value: string) => ({ type: "string", default: value }) as const;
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
    unsafe: { type: "boolean", default: false },
    software: { type: "boolean", default: false },
  },
});
if (!values.model) throw new Error("Give --model a folder that holds SmolVLM-256M-Instruct.");
const jpeg = readFileSync(values.image);
if (jpeg.readUint16BE(0) !== 0xffd8) throw new Error(`${values.image} is no JPEG file.`);

const server = await startServer({
  bench: join(BENCH_FOLDER, "dist"),
  library: join(BENCH_FOLDER, "..", "dist"),
  peers: resolve(values.peers, "node_modules"),
  model: resolve(values.model),
});

/** Each engine gets a browser of its own. */
async function rowsOf(engine: string): Promise<string[][]> {
  const { quantization, kernels } = values;
  const settings: Settings = {
    engine,
    options: engine === "shaderlm" ? { quantization, kernels } : JSON.parse(values["peer-options"]),
    jpegBase64: jpeg.toString("base64"),
    details: values.details.split(",") as Settings["details"],
    runs: Number(values.runs),
  };
  const browser = await launchChromium(values);
  try {
    const page = await browser.newPage();
    await page.goto(server.url);
    const module = await page.evaluateHandle<typeof import("./images-page.ts")>(
      `import("/bench/images-page.js")`,
    );
    const { description, results } = await module.evaluate(({ measure }, given) => measure(given), settings);
    console.log(`${engine} on ${description}`);
    return results.map(({ name, turns }) => {
      const sorted = turns.map(({ firstTokenMs }) => firstTokenMs).sort((a, b) => a - b);
      const times = [sorted.length >> 1, 0, -1].map((rank) => (sorted.at(rank) ?? NaN).toFixed(1));
      const { promptTokens, cachedTokens, reply } = turns.at(-1) ?? {};
      return [engine, name, ...times, `${promptTokens}`, `${cachedTokens}`, JSON.stringify(reply)];
    });
  } finally {
    await browser.close();
  }
}

const rows: string[][] = [];
for (const engine of values.engines.split(",")) {
  try {
    rows.push(...(await rowsOf(engine)));
  } catch (error) {
    console.error(`${engine} failed: ${error}`);
    process.exitCode = 1;
  }
}
await server.close();
const titles = ["Engine", "Request", "Median ms", "Fastest", "Slowest", "Prompt tokens", "Cached", "Reply"];
console.log(`\nTo the first token, over ${values.runs} runs\n\n${markdownTable(titles, rows)}`);
