/** Runs one engine on one model in a browser of its own, so that a crash or a hang costs only that trial. */
import { setTimeout as sleep } from "node:timers/promises";
import { launchChromium } from "./chromium.ts";
import type { ExpectedChat } from "./conversations.ts";
import { collectSamples, MEASURE_NAMES, MEASURES } from "./measures.ts";
import type { Options } from "./options.ts";
import type { Trial } from "./results.ts";
import { openTab, type Tab } from "./tab.ts";

export interface TrialPlan {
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
  const { source, hubUrl, referenceUrl, chats } = plan;
  const measures = MEASURE_NAMES.filter((name) => {
    const { sampling, schema, asChat, primedTokens } = MEASURES[name];
    // A real model's chat template would change the prompt's length.
    const isPossible =
      trial.engine === "shaderlm"
        ? !((schema || asChat) && options.model)
        : !(schema || sampling || primedTokens);
    return isPossible && options.measures.includes(name);
  });
  const contextLength = Math.max(2048, ...measures.map((name) => MEASURES[name].promptTokens)) + REPLY_ROOM;
  const settings = { source, hubUrl, contextLength, engineOptions: trial.engineOptions };
  Object.assign(trial, await tab.call("load", trial.engine, settings));

  if (referenceUrl && options.measures.includes("accuracy")) {
    trial.accuracy = await tab.call("checkAccuracy", referenceUrl);
  }
  for (const { expected, ...conversation } of chats ?? []) {
    const reply = (await tab.call("chat", conversation)) ?? "";
    trial.replies = [...(trial.replies ?? []), { reply, expected }];
  }
  if (trial.replies?.some(({ reply, expected }) => reply !== (expected ?? reply))) {
    throw new Error("A reply is not the expected one.");
  }
  await collectSamples((request) => tab.call("timeMs", request), {
    measures,
    runs: options.runs,
    samples: trial.samplesMs,
  });
  trial.info = await tab.call("info");
}
