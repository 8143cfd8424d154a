/** Results as text: Markdown tables, and whatever went wrong. */
import type { EngineProfile } from "shaderlm";
import { figureOf, MEASURE_NAMES, MEASURES, type MeasureName, type Samples, spread } from "./measures.ts";
import type { Results, Trial } from "./results.ts";
import { SPECULATION_NAMES, SPECULATION_TITLES, type SpeculationName } from "./speculation.ts";

type Columns = Record<string, (trial: Trial) => string | undefined>;

export const wholeNumber = (value: number) => Math.round(value).toLocaleString("en-US");

function figure(name: MeasureName, samples: Samples = {}): string | undefined {
  const found = figureOf(samples, name);
  const print = MEASURES[name].isLatency ? (ms: number) => ms.toFixed(1) : wholeNumber;
  return found && `${print(found.median)} (${print(found.lowest)}-${print(found.highest)})`;
}

function worst({ accuracy }: Trial, key: "relativeL2" | "klDivergence"): string | undefined {
  if (!accuracy?.steps.length) return undefined;
  return Math.max(...accuracy.steps.map((step) => step[key])).toExponential(1);
}

function memory({ info }: Trial): string | undefined {
  if (!info?.gpuBytes) return undefined;
  const ratio = Number(info.gpuBytes) / (Number(info.weightBytes) + Number(info.cacheBytes));
  return `${wholeNumber(Number(info.gpuBytes) / 1e6)} (${ratio.toFixed(3)})`;
}

function measureColumns(names: MeasureName[], samples: "samplesMs" | "decodeSamplesMs"): Columns {
  return Object.fromEntries(
    names.map((name) => [MEASURES[name].title, (trial: Trial) => figure(name, trial[samples])]),
  );
}

const CONCURRENT_NAMES = MEASURE_NAMES.filter((name) => MEASURES[name].requests);
const SINGLE_NAMES = MEASURE_NAMES.filter((name) => !MEASURES[name].requests);

function speedUp(name: SpeculationName, { speculation }: Trial): string | undefined {
  const { tokens = 0, plainMs, speculatingMs } = speculation?.[name] ?? {};
  const [plain, fast] = [plainMs, speculatingMs].map((times) =>
    spread(times?.map((ms) => (1000 * tokens) / ms)),
  );
  if (!plain || !fast) return undefined;
  const range = `${wholeNumber(fast.lowest)}-${wholeNumber(fast.highest)}`;
  return `${wholeNumber(fast.median)} (${range}), ${(fast.median / plain.median).toFixed(2)} times ${wholeNumber(plain.median)}`;
}

const SPECULATION_COLUMNS: Columns = Object.fromEntries(
  SPECULATION_NAMES.map((name) => [SPECULATION_TITLES[name], (trial: Trial) => speedUp(name, trial)]),
);

const BATCH_COLUMNS: Columns = {
  Tokens: ({ batches }) => batches && (batches.mismatch ? "differ" : "equal"),
  "Largest difference": ({ batches }) => batches?.largestDifference.toExponential(1),
  "Streaming at once": ({ batches }) => batches?.mostAtOnce.toString(),
  "Speed-up": ({ batches }) => batches?.speedUp.toFixed(1),
  "Same cache hits": ({ batches }) => batches && (batches.isCachedAlike ? "yes" : "no"),
  "Largest error against transformers": ({ logprobError }) => logprobError?.toExponential(1),
};

const FACT_COLUMNS: Columns = {
  "Load, s": ({ loadMs }) => (loadMs === undefined ? undefined : (loadMs / 1000).toFixed(1)),
  Weights: ({ info }) => info?.weightFormat?.toString(),
  Tier: ({ info }) => info?.kernelTier?.toString(),
  "GPU MB (over weights + cache)": memory,
  "Worst relative L2": (trial) => worst(trial, "relativeL2"),
  "Worst KL": (trial) => worst(trial, "klDivergence"),
  "Greedy rank": ({ accuracy }) => accuracy?.greedyRank.toString(),
};

/** Leaves out the rows and columns that would be empty. */
function table(caption: string, trials: Trial[], columns: Columns): string {
  const filled = Object.entries(columns).filter(([, cell]) => trials.some(cell));
  if (filled.length === 0) return "";
  const titles = ["Model", "Engine", ...filled.map(([title]) => title)];
  const rows = trials
    .filter((trial) => filled.some(([, cell]) => cell(trial)))
    .map((trial) => [trial.model, trial.engine, ...filled.map(([, cell]) => cell(trial) ?? "")]);
  return [caption, "", markdownTable(titles, rows)].join("\n");
}

export function markdownTable(titles: string[], rows: string[][]): string {
  const widths = titles.map((title, column) =>
    Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)),
  );
  return [titles, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n");
}

export function kernelTable(kernels: EngineProfile["decode"]["kernels"]): string {
  const totalMs = kernels.reduce((sum, kernel) => sum + kernel.ms, 0);
  const rows = kernels.map((kernel) => [
    kernel.name,
    `${kernel.dispatches}`,
    ((1000 * kernel.ms) / kernel.dispatches).toFixed(1),
    `${Math.round((100 * kernel.ms) / totalMs)}%`,
    kernel.bytes ? (kernel.bytes / kernel.ms / 1e6).toFixed(0) : "",
    kernel.flops ? (kernel.flops / kernel.ms / 1e9).toFixed(2) : "",
  ]);
  return markdownTable(["Kernel", "Dispatches", "µs each", "Share", "GB/s", "TFLOP/s"], rows);
}

export function formatResults({ adapter, chromium, trials }: Results): string {
  return [
    `${adapter.name}, Chromium ${chromium.version}, ${chromium.unsafe ? "with the unsafe flag" : "stock"}`,
    table(
      "Tokens a second, or milliseconds: median (lowest-highest)",
      trials,
      measureColumns(SINGLE_NAMES, "samplesMs"),
    ),
    table(
      "Requests at once: tokens a second in all, with prefill",
      trials,
      measureColumns(CONCURRENT_NAMES, "samplesMs"),
    ),
    table("The same without prefill", trials, measureColumns(CONCURRENT_NAMES, "decodeSamplesMs")),
    table("Tokens a second with speculation, against the same reply without", trials, SPECULATION_COLUMNS),
    table("Loading, memory, and agreement with transformers", trials, FACT_COLUMNS),
    table("Eight requests at once against each alone: tokens and log probabilities", trials, BATCH_COLUMNS),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** One trial as it ends. */
export function formatTrial(trial: Trial): string {
  const figures = MEASURE_NAMES.flatMap((name) => {
    const text = figure(name, trial.samplesMs);
    return text ? `${name} ${text}` : [];
  });
  for (const name of SPECULATION_NAMES)
    if (trial.speculation?.[name]) figures.push(`${name} ${speedUp(name, trial)}`);
  if (trial.accuracy?.steps.length) figures.push(`relative L2 ${worst(trial, "relativeL2")}`);
  if (trial.batches)
    figures.push(`batched against alone ${trial.batches.largestDifference.toExponential(1)}`);
  const replies = (trial.replies ?? []).map(({ reply, expected }) => {
    if (expected === undefined) return `  reply: ${JSON.stringify(reply)}`;
    if (reply === expected) return `  as expected: ${JSON.stringify(reply)}`;
    return `  differs: ${JSON.stringify(reply)}\n  expected: ${JSON.stringify(expected)}`;
  });
  return [
    `${trial.model}, ${trial.engine}: ${figures.join(", ") || (trial.error ? "failed" : "done")}`,
    ...(trial.notMeasured.length > 0 ? [`  not measured: ${trial.notMeasured.join(", ")}`] : []),
    ...replies,
    ...trial.console.slice(0, 3).map((line) => `  console: ${line.slice(0, 400)}`),
    ...(trial.error ? [`  error: ${trial.error}`] : []),
  ].join("\n");
}
