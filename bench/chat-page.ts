/**
 * How long the chat page holds its main thread while a reply streams at 1,000 tokens a second below 200
 * messages. The engine is scripted, since the real one works in a worker. It fails if a task passes 50 ms.
 */
import { fileURLToPath } from "node:url";
import { type Browser, chromium, type Page } from "playwright-core";
import { serveFolder } from "../e2e/support/loopback.ts";
import { installedChromium } from "../scripts/chromium.js";
import { HISTORY, REPLIES } from "./chat-page-texts.ts";
import { markdownTable } from "./report.ts";

const LIMIT_MS = 50;
const TOKENS_PER_SECOND = 1000;
/** This code runs from bench/dist, where demo/testing/vite.config.ts builds the page. */
const SITE_FOLDER = fileURLToPath(new URL(/* @vite-ignore */ "scripted-demo", import.meta.url));

interface TraceEvent {
  name: string;
  tid: number;
  args: { name?: string };
  /** Microseconds by the clock, and on the CPU. */
  dur?: number;
  tdur?: number;
}

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

/** The main thread's tasks during `action`, from Chromium's trace. */
async function tasksDuring(browser: Browser, page: Page, action: () => Promise<void>) {
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
  await action();
  const events: TraceEvent[] = JSON.parse((await browser.stopTracing()).toString()).traceEvents;
  const mainThreads = events.filter(({ args }) => args.name === "CrRendererMain").map(({ tid }) => tid);
  const tasks = events.filter(({ name, tid }) => name === "RunTask" && mainThreads.includes(tid));
  if (tasks.length === 0) throw new Error("The trace holds no task of the page.");
  return tasks.map(({ dur = 0, tdur = 0 }) => ({ ms: dur / 1000, cpuMs: tdur / 1000 }));
}

async function openLongChat(page: Page, url: string): Promise<void> {
  await page.goto(url);
  await button(page, "Load model").click();
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Import").click()]);
  const buffer = Buffer.from(JSON.stringify({ format: "shaderlm-chats", chats: [HISTORY] }));
  await chooser.setFiles({ name: "chats.json", mimeType: "application/json", buffer });
  await button(page, HISTORY.title).click();
  await page
    .locator("article")
    .nth(HISTORY.turns.length - 1)
    .waitFor();
}

/** Playwright's own queries run on the page's thread, so this keeps to the cheapest. */
async function streamReply(page: Page): Promise<void> {
  await page.keyboard.press("Enter");
  await page.waitForFunction(
    (position) => document.querySelectorAll("article")[position]?.querySelector(".figures"),
    HISTORY.turns.length,
    { polling: 250, timeout: 120_000 },
  );
}

const site = await serveFolder(SITE_FOLDER);
const browser = await chromium.launch({ executablePath: installedChromium(), args: ["--disable-gpu"] });
const rows: string[][] = [];
try {
  for (const [name, answer] of Object.entries(REPLIES)) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await page.addInitScript((script) => Object.assign(window, { script }), {
      answer,
      tokensPerSecond: TOKENS_PER_SECOND,
    });
    await openLongChat(page, site.url);
    await page.locator("textarea").fill("Go on.");
    const tasks = await tasksDuring(browser, page, () => streamReply(page));
    await page.close();
    const longest = (key: "ms" | "cpuMs") => tasks.reduce((most, task) => Math.max(most, task[key]), 0);
    const overLimit = tasks.filter(({ ms }) => ms > LIMIT_MS).length;
    if (overLimit > 0) process.exitCode = 1;
    rows.push([
      name,
      `${answer.length}`,
      longest("ms").toFixed(1),
      longest("cpuMs").toFixed(1),
      `${overLimit}`,
    ]);
  }
} finally {
  await Promise.all([browser.close(), site.close()]);
}
const columns = ["Reply", "Characters", "Longest task, ms", "Longest on the CPU, ms", `Over ${LIMIT_MS} ms`];
console.log(markdownTable(columns, rows));
