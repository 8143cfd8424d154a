/** Runs one engine on one model in a browser of its own, so that a crash or a hang costs only that trial. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { launchChromium } from "./chromium.ts";
import type { ExpectedChat } from "./conversations.ts";
import { collectSamples, MEASURE_NAMES, MEASURES } from "./measures.ts";
import type { Options } from "./options.ts";
import type { Trial } from "./results.ts";

export interface TrialPlan {
  pageUrl: string;
  source: string;
  hubUrl?: string;
  /** The folder that holds transformers' logits, where there are any. */
  referenceUrl?: string;
  chats?: ExpectedChat[];
}

/** The longest prompt, and room for its reply. */
const CONTEXT_LENGTH = 2304;
const CONSOLE_LINES = 20;

/** Fills in `trial`, and never rejects. */
export async function runTrial(trial: Trial, plan: TrialPlan, options: Options): Promise<void> {
  const launch = launchChromium(options);
  try {
    const page = await (await launch).newPage();
    const note = (line: string) =>
      trial.console.length < CONSOLE_LINES && trial.console.push(line.slice(0, 2000));
    page.on("pageerror", (error) => note(String(error)));
    page.on("console", (message) => {
      // Engines ask for files that a model need not have.
      const isRoutine = message.text().includes("status of 404");
      if (["warning", "error"].includes(message.type()) && !isRoutine) note(message.text());
    });
    const timeLimit = sleep(options.timeLimitSeconds * 1000, undefined, { ref: false }).then(() => {
      throw new Error(`Not finished after ${options.timeLimitSeconds} s.`);
    });
    await Promise.race([measure(page, trial, plan, options), timeLimit]);
  } catch (error) {
    trial.error = (error as Error).message;
  }
  await launch.then((browser) => browser.close()).catch(() => {});
}

async function measure(page: Page, trial: Trial, plan: TrialPlan, options: Options): Promise<void> {
  const { source, hubUrl, referenceUrl, chats } = plan;
  const settings = { source, hubUrl, contextLength: CONTEXT_LENGTH, engineOptions: trial.engineOptions };
  await page.goto(plan.pageUrl);
  const engine = await page.evaluateHandle(([name, settings]) => window.bench.load(name, settings), [
    trial.engine,
    settings,
  ] as const);
  Object.assign(trial, await engine.evaluate((engine) => engine.facts));

  if (referenceUrl && options.measures.includes("accuracy")) {
    trial.accuracy = await engine.evaluate((engine, url) => engine.checkAccuracy(url), referenceUrl);
  }
  for (const { expected, ...conversation } of chats ?? []) {
    const reply = await engine.evaluate((engine, conversation) => engine.chat(conversation), conversation);
    trial.replies = [...(trial.replies ?? []), { reply: reply ?? "", expected }];
  }
  const measures = MEASURE_NAMES.filter(
    (name) => options.measures.includes(name) && (trial.engine === "shaderlm" || !MEASURES[name].sampling),
  );
  await collectSamples((request) => engine.evaluate((engine, request) => engine.timeMs(request), request), {
    measures,
    runs: options.runs,
    samples: trial.samplesMs,
  });
}
