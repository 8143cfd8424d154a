/** Runs one engine on one model in a browser of its own, so that a crash or a hang costs only that trial. */
import { setTimeout as sleep } from "node:timers/promises";
import { companyRequests, compareBatches } from "./batch-agreement.ts";
import { launchChromium } from "./chromium.ts";
import { collectSamples } from "./collect.ts";
import type { ExpectedChat } from "./conversations.ts";
import { canSpeculate, measuresFor } from "./engines.ts";
import { concurrencyOf, MEASURES, type MeasureName } from "./measures.ts";
import type { Options } from "./options.ts";
import type { BrowserEngineName } from "./page/index.ts";
import type { Round } from "./page/stopwatch.ts";
import { freshPrompts } from "./prompts.ts";
import type { Trial } from "./results.ts";
import { compareSpeculation, SPECULATION_NAMES } from "./speculation.ts";
import { openTab, type Tab } from "./tab.ts";

export interface TrialPlan {
  engine: BrowserEngineName;
  pageUrl: string;
  source: string;
  hubUrl?: string;
  /** The folder that holds transformers' logits, where there are any. */
  referenceUrl?: string;
  chats?: ExpectedChat[];
}

/** Beyond the longest prompt: room for its reply. */
const REPLY_ROOM = 512;
const CONSOLE_LINES = 20;

/** Fills in `trial`, and never rejects. */
export async function runTrial(trial: Trial, plan: TrialPlan, options: Options): Promise<void> {
  function note(line: string) {
    // Engines ask for files that a model need not have.
    if (!line.includes("status of 404") && trial.console.length < CONSOLE_LINES)
      trial.console.push(line.slice(0, 2000));
  }
  const timeLimit = sleep(options.timeLimitSeconds * 1000, undefined, { ref: false }).then(() => {
    throw new Error(`Not finished after ${options.timeLimitSeconds} s.`);
  });
  const launch = launchChromium(options);
  const work = launch
    .then((browser) => openTab(browser, plan.pageUrl, note))
    .then((tab) => measure(tab, trial, plan, options));
  await Promise.race([work, timeLimit]).catch((error: Error) => {
    trial.error = error.message;
  });
  await launch.then((browser) => browser.close()).catch(() => {});
}

async function measure(tab: Tab, trial: Trial, plan: TrialPlan, options: Options): Promise<void> {
  const { engine, source, hubUrl, referenceUrl, chats } = plan;
  const measures = measuresFor(engine, options);
  const contextLength = Math.max(2048, ...measures.map((name) => MEASURES[name].promptTokens)) + REPLY_ROOM;
  const load = (concurrency: number, more = {}) =>
    tab.call("load", engine, {
      source,
      hubUrl,
      contextLength,
      concurrency,
      engineOptions: { ...trial.engineOptions, ...more },
    });
  Object.assign(trial, await load(1));

  const checksAccuracy = options.measures.includes("accuracy");
  if (referenceUrl && checksAccuracy) trial.accuracy = await tab.call("checkAccuracy", referenceUrl);
  for (const { expected, ...conversation } of chats ?? []) {
    const reply = (await tab.call("chat", conversation)) ?? "";
    trial.replies = [...(trial.replies ?? []), { reply, expected }];
  }
  if (trial.replies?.some(({ reply, expected }) => reply !== (expected ?? reply))) {
    throw new Error("A reply is not the expected one.");
  }

  const time = (round: Round) => tab.call("time", round);
  const nextPrompt = freshPrompts(engine === "shaderlm" ? Number(trial.info?.vocabularySize) : undefined);
  const collect = (measures: MeasureName[]) =>
    collectSamples(time, { measures, nextPrompt, runs: options.runs, samples: trial.samplesMs });
  if (engine === "wllama") {
    // wllama fixes its number of slots as it loads, and idle slots would slow the others.
    for (const concurrency of new Set(measures.map(concurrencyOf))) {
      if (concurrency > 1) await load(concurrency);
      await collect(measures.filter((name) => concurrencyOf(name) === concurrency));
    }
  } else await collect(measures);
  trial.info = await tab.call("info");

  // These go last, so that a reply that differs does not cost the times.
  if (engine === "shaderlm" && checksAccuracy) {
    trial.batches = await compareBatches(time, nextPrompt);
    if (referenceUrl)
      trial.logprobError = await tab.call("checkLogprobs", referenceUrl, companyRequests(nextPrompt));
    if (trial.batches.mismatch) throw new Error(trial.batches.mismatch);
  }
  const names = SPECULATION_NAMES.filter(
    (name) => options.measures.includes(name) && canSpeculate(engine, name, options),
  );
  if (names.length === 0) return;
  trial.speculation = await compareSpeculation({
    names,
    prompt: options.model ? undefined : nextPrompt(MEASURES.decode.promptTokens).prompt,
    runs: options.runs,
    time: (request) => tab.call("timeReply", request),
    reload: () => load(1, { speculation: true }),
  });
}
