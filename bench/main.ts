/** `npm run bench`: prepares the checkpoints, then runs each engine on each, saving results as they come. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { startHub } from "../e2e/support/stand-in-hub.ts";
import { chromiumFlags, launchChromium } from "./chromium.ts";
import { BUILT_FOLDERS } from "./command-line.ts";
import { readConversations } from "./conversations.ts";
import { canMeasure, canSpeculate, type EngineName } from "./engines.ts";
import { MEASURE_NAMES } from "./measures.ts";
import { missingPrograms, runNativeTrial } from "./native.ts";
import { type Options, readOptions, USAGE } from "./options.ts";
import { canRun, formatFor, prepare } from "./prepare.ts";
import { formatResults, formatTrial } from "./report.ts";
import type { Results, Trial } from "./results.ts";
import { startServer } from "./server.ts";
import { SPECULATION_NAMES } from "./speculation.ts";
import { openTab } from "./tab.ts";
import { runTrial, type TrialPlan } from "./trial.ts";

interface Entry {
  trial: Trial;
  plan: Omit<TrialPlan, "engine">;
}

function newTrial(model: string, engine: EngineName, options: Options, adapter?: string): Trial {
  const { quantization, kernels, measures } = options;
  // A random model repeats itself, so speculation would inflate its speed. It has measures of its own.
  const own = engine === "shaderlm" ? { quantization, kernels, adapter, speculation: false } : {};
  const engineOptions = engine === "llama.cpp" ? {} : { ...own, ...options.engineOptions };
  const notMeasured = [
    ...MEASURE_NAMES.filter((name) => !canMeasure(engine, name, options)),
    ...SPECULATION_NAMES.filter((name) => !canSpeculate(engine, name, options)),
  ].filter((name) => measures.includes(name));
  return { model, engine, engineOptions, samplesMs: {}, notMeasured, console: [] };
}

function availableEngines({ engines, prepareOnly }: Options): EngineName[] {
  const missing = engines.includes("llama.cpp") && !prepareOnly ? missingPrograms() : [];
  if (missing.length === 0) return engines;
  console.error(`Skipping llama.cpp: PATH has no ${missing.join(" and no ")}.`);
  return engines.filter((engine) => engine !== "llama.cpp");
}

async function shapeEntries(pageUrl: string, options: Options): Promise<Entry[]> {
  const pairings = availableEngines(options)
    .flatMap((engine) => options.shapes.map((shape) => ({ shape, engine })))
    .filter((pairing) => canRun(pairing, options));
  if (pairings.length === 0) throw new Error("None of these engines runs on any of these shapes.");
  const needsPeers =
    !options.prepareOnly &&
    pairings.some(({ engine }) => engine === "wllama" || engine === "transformers.js");
  if (needsPeers && !existsSync(options.peers)) {
    throw new Error("The peers are not installed. Run `npm run bench:peers`, or pass `--engines shaderlm`.");
  }
  const failures = await prepare(pairings, options);
  return pairings.map((pairing) => {
    const folderUrl = (format: string) => `${pageUrl}/work/${pairing.shape}/${format}/`;
    const file = options.q4km && pairing.engine === "shaderlm" ? "model.gguf" : "";
    const adapter = options.adapter && folderUrl("adapter");
    return {
      trial: { ...newTrial(pairing.shape, pairing.engine, options, adapter), error: failures.get(pairing) },
      plan: {
        pageUrl,
        source: folderUrl(formatFor(pairing.engine, options)) + file,
        referenceUrl: folderUrl("checkpoint"),
      },
    };
  });
}

/** A local folder is loaded as a visitor would load it: by Hub id, from a stand-in on another origin. */
async function modelEntry(model: string, pageUrl: string, options: Options): Promise<Entry> {
  const chats = options.chat ? readConversations(options.chat) : undefined;
  const { adapter } = options;
  const folders = { "local/model": resolve(model), ...(adapter && { "local/adapter": resolve(adapter) }) };
  if (adapter && !existsSync(model)) throw new Error("--adapter needs a --model that is a folder.");
  const location = existsSync(model)
    ? { source: "local/model", hubUrl: (await startHub(folders)).url }
    : { source: model };
  const trial = newTrial(model, "shaderlm", options, adapter && "local/adapter");
  return { trial, plan: { pageUrl, chats, ...location } };
}

async function describeBrowser(pageUrl: string, options: Options): Promise<Omit<Results, "date" | "trials">> {
  const browser = await launchChromium(options);
  try {
    const adapter = await (await openTab(browser, pageUrl, console.error)).call("describeAdapter");
    if (!adapter || (adapter.isFallbackAdapter && !options.software)) {
      throw new Error("Chromium finds no GPU. To try the benchmark without one: --shapes tiny --software");
    }
    return {
      adapter,
      chromium: { version: browser.version(), flags: chromiumFlags(options), unsafe: options.unsafe },
    };
  } finally {
    await browser.close();
  }
}

async function benchmark(options: Options): Promise<Trial[]> {
  const { url } = await startServer({
    ...BUILT_FOLDERS,
    peers: options.peers,
    work: options.work,
  });
  const browser = options.prepareOnly ? undefined : await describeBrowser(url, options);
  const entries = options.model
    ? [await modelEntry(options.model, url, options)]
    : await shapeEntries(url, options);
  const trials = entries.map(({ trial }) => trial);
  if (!browser) {
    for (const trial of trials) if (trial.error) console.error(formatTrial(trial));
    return trials;
  }

  const results: Results = { date: new Date().toISOString(), ...browser, trials: [] };
  mkdirSync(dirname(options.output), { recursive: true });
  for (const { trial, plan } of entries) {
    if (!trial.error)
      await (trial.engine === "llama.cpp"
        ? runNativeTrial(trial, options)
        : runTrial(trial, { ...plan, engine: trial.engine }, options));
    results.trials.push(trial);
    writeFileSync(options.output, JSON.stringify(results));
    console.error(formatTrial(trial));
  }
  console.log(`\n${formatResults(results)}\n\nSaved to ${options.output}`);
  return trials;
}

try {
  const options = readOptions(process.argv.slice(2));
  if (options.help) console.log(USAGE);
  else if ((await benchmark(options)).some((trial) => trial.error)) process.exitCode = 1;
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
// The servers would keep the process alive.
process.stdout.write("", () => process.exit());
