/**
 * How long the chat page holds its main thread while a reply streams at 1,000 tokens a second below 200
 * messages, and while 1,000 chats are searched.
 * The engine is scripted, since the real one works in a worker. It fails if a task passes 50 ms.
 */
import { fileURLToPath } from "node:url";
import { type Browser, chromium, type Page } from "playwright-core";
import { serveFolder } from "../e2e/support/loopback.ts";
import { installedChromium } from "../scripts/chromium.js";
import { HISTORY, MANY_CHATS, REPLIES } from "./chat-page-texts.ts";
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

async function importChats(page: Page, chats: object[]): Promise<void> {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Import").click()]);
  const buffer = Buffer.from(JSON.stringify({ format: "shaderlm-chats", chats }));
  await chooser.setFiles({ name: "chats.json", mimeType: "application/json", buffer });
}

async function openLongChat(page: Page): Promise<void> {
  await button(page, "Load model").click();
  await importChats(page, [HISTORY]);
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

/** Every chat matches until the last keystroke, which matches none and so reads all their text. */
async function search(page: Page): Promise<void> {
  await page.focus("[type=search]");
  await page.keyboard.type("plain words!", { delay: 150 });
  await page.waitForFunction(() => !document.querySelector(".chat-row"), null, { polling: 250 });
}

const site = await serveFolder(SITE_FOLDER);
const browser = await chromium.launch({ executablePath: installedChromium(), args: ["--disable-gpu"] });
const rows: string[][] = [];

async function visit(script = {}): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, serviceWorkers: "block" });
  await page.addInitScript((script) => Object.assign(window, { script }), script);
  await page.goto(site.url);
  return page;
}

async function measure(name: string, page: Page, action: (page: Page) => Promise<void>): Promise<void> {
  const tasks = await tasksDuring(browser, page, () => action(page));
  await page.close();
  const longest = (key: "ms" | "cpuMs") => tasks.reduce((most, task) => Math.max(most, task[key]), 0);
  const overLimit = tasks.filter(({ ms }) => ms > LIMIT_MS).length;
  if (overLimit > 0) process.exitCode = 1;
  rows.push([name, longest("ms").toFixed(1), longest("cpuMs").toFixed(1), `${overLimit}`]);
}

try {
  for (const [name, answer] of Object.entries(REPLIES)) {
    const page = await visit({ answer, tokensPerSecond: TOKENS_PER_SECOND });
    await openLongChat(page);
    await page.locator("textarea").fill("Go on.");
    await measure(name, page, streamReply);
  }
  const page = await visit();
  await importChats(page, MANY_CHATS);
  await page.getByText("Imported").waitFor();
  await page.reload();
  await page.locator(".chat-row").first().waitFor();
  await measure(`A search of ${MANY_CHATS.length} chats`, page, search);
} finally {
  await Promise.all([browser.close(), site.close()]);
}
console.log(
  markdownTable(["Case", "Longest task, ms", "Longest on the CPU, ms", `Over ${LIMIT_MS} ms`], rows),
);
