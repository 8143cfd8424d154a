/**
 * `npm run bench:chart -- RESULTS.json... > chart.svg`: bars of decode and prefill speed. Where several
 * files hold the same engine and model, the best median is drawn, so a peer shows at its best settings.
 */
import { readFileSync } from "node:fs";
import { figureOf, type MeasureName } from "./measures.ts";
import { wholeNumber } from "./report.ts";
import type { Results, Trial } from "./results.ts";

const PANELS: [MeasureName, string][] = [
  ["decode", "Decode after 512 tokens"],
  ["prefill-2048", "Prefill of 2,048 tokens"],
];

/** Middle tones, which read on white and on black. Each bar is also named, so colour is never the only cue. */
const COLOURS = {
  shaderlm: "#2f81f7",
  "transformers.js": "#c9820e",
  wllama: "#8b949e",
  "llama.cpp": "#3fa05a",
};
const TEXT_COLOUR = "#737d88";

const NAMES_WIDTH = 210;
const PANEL_WIDTH = 320;
const BAR_WIDTH = 250;
const ROW_HEIGHT = 20;

function text(x: number, y: number, content: string, attributes = ""): string {
  const escaped = content.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${escaped}</text>`;
}

function bestSpeed(trials: Trial[], measure: MeasureName): number {
  return Math.max(0, ...trials.map((trial) => figureOf(trial.samplesMs, measure)?.median ?? 0));
}

function bars(trials: Trial[], { y, colour, all }: { y: number; colour: string; all: Trial[] }): string[] {
  return PANELS.flatMap(([measure], panel) => {
    const speed = bestSpeed(trials, measure);
    if (speed === 0) return [];
    const x = NAMES_WIDTH + panel * PANEL_WIDTH;
    const width = (BAR_WIDTH * speed) / bestSpeed(all, measure);
    return [
      `<rect x="${x}" y="${y - 12}" width="${width.toFixed(1)}" height="15" rx="2" fill="${colour}"/>`,
      text(x + width + 6, y, wholeNumber(speed)),
    ];
  });
}

function drawChart(files: Results[]): string {
  const all = files.flatMap(({ trials, chromium }) =>
    trials.map((trial) => ({ ...trial, unsafe: chromium.unsafe && trial.engine !== "llama.cpp" })),
  );
  const bold = 'font-weight="600"';
  const marks = PANELS.map(([, title], panel) =>
    text(NAMES_WIDTH + panel * PANEL_WIDTH, 16, `${title}, tokens/s`, bold),
  );
  let y = 16;
  for (const model of new Set(all.map((trial) => trial.model))) {
    y += ROW_HEIGHT * 1.5;
    marks.push(text(0, y, model, bold));
    for (const [engine, colour] of Object.entries(COLOURS)) {
      for (const unsafe of [false, true]) {
        const trials = all.filter(
          (trial) => trial.model === model && trial.engine === engine && trial.unsafe === unsafe,
        );
        const row = bars(trials, { y: y + ROW_HEIGHT, colour, all });
        if (row.length === 0) continue;
        y += ROW_HEIGHT;
        marks.push(text(12, y, unsafe ? `${engine}, unsafe flag` : engine), ...row);
      }
    }
  }
  const size = `0 0 ${NAMES_WIDTH + PANELS.length * PANEL_WIDTH} ${y + ROW_HEIGHT / 2}`;
  const style = `font-family="system-ui, sans-serif" font-size="13" fill="${TEXT_COLOUR}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="${size}" role="img" ${style}>`,
    "<title>Tokens a second, by model and engine</title>",
    ...marks,
    "</svg>",
  ].join("\n");
}

const paths = process.argv.slice(2);
if (paths.length === 0) throw new Error("Name one or more results files.");
console.log(drawChart(paths.map((path) => JSON.parse(readFileSync(path, "utf8")))));
