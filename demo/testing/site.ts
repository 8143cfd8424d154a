/** Builds the page, serves it from a sub-folder of a plain static host, and drives it in Chromium. */

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import axe from "axe-core";
import { build } from "vite";
import { expect, onTestFinished, vi } from "vitest";
import { launchChromium } from "../../e2e/support/chromium.ts";
import { serveFolder } from "../../e2e/support/loopback.ts";

const REMOTE = /^https?:(?!\/\/127\.0\.0\.1:)/;

/** A phone's screen, on which `tap` sends real touches. */
export const PHONE = { viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true };

/**
 * With the real engine the page is built from dist/, so run `npm run build` first. `contextOptions` are
 * Playwright's, for the browser context that all visits share. `moreFlags` are Chromium's.
 */
export async function startSite(engine: "real" | "scripted", contextOptions = {}, moreFlags = []) {
  const folder = mkdtempSync(join(tmpdir(), "shaderlm-site-"));
  await build({
    root: join(import.meta.dirname, ".."),
    configFile: join(import.meta.dirname, engine === "real" ? ".." : ".", "vite.config.ts"),
    logLevel: "warn",
    build: { outDir: join(folder, "any/folder"), emptyOutDir: false },
  });
  // Where there is no GPU, drawing the page through a software one costs far more than drawing it directly.
  const flags =
    engine === "real" ? ["--enable-unsafe-webgpu", "--disable-gpu-compositing"] : ["--disable-gpu"];
  const browser = await launchChromium([...flags, ...moreFlags]);
  const context = await browser.newContext({
    permissions: ["clipboard-read", "clipboard-write"],
    reducedMotion: "reduce",
    // Every visit is a first one, and would copy the whole page for use offline.
    serviceWorkers: "block",
    ...contextOptions,
  });
  const faults = [];
  context.setDefaultTimeout(engine === "real" ? 600_000 : 120_000);
  context.on("weberror", (fault) => faults.push(fault.error().message));
  context.on("console", (line) => line.text().includes("Content Security") && faults.push(line.text()));
  context.on("request", (request) => REMOTE.test(request.url()) && faults.push(request.url()));

  /**
   * A first visit: a new port is a new origin, with nothing stored, and is cheaper than a new tab. The test
   * fails on an uncaught error, a breach of the page's policy or a remote request.
   */
  async function visit(query = "") {
    const host = await serveFolder(folder);
    Object.assign(site, { host, url: `${host.url}/any/folder/` });
    onTestFinished(async () => {
      for (const other of context.pages().slice(1)) await other.close();
      await host.close();
      expect(faults.splice(0)).toEqual([]);
    });
    const page = context.pages()[0] ?? (await context.newPage());
    await page.setViewportSize(contextOptions.viewport ?? { width: 900, height: 600 });
    await page.goto(site.url + query);
    await page.locator("main").waitFor();
    return page;
  }

  /** A first visit that has loaded the scripted engine, with `script` set. */
  async function chat(script = {}) {
    const page = await visit();
    await setScript(page, script);
    await loadModel(page);
    return page;
  }

  async function close() {
    await browser.close();
    rmSync(folder, { recursive: true });
  }
  const site = { url: "", host: undefined, folder: join(folder, "any/folder"), visit, chat, close };
  return site;
}

export async function openTab(context, url, prepare = () => {}) {
  const page = await context.newPage();
  await page.addInitScript(prepare);
  await page.goto(url);
  await page.locator("main").waitFor();
  return page;
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const messageBox = (page) => page.getByRole("textbox", { name: "Message" });

export const eventually = (check) => vi.waitFor(check, { timeout: 120_000, interval: 50 });

/** Changes what the scripted engine does. */
export const setScript = (page, fields) =>
  page.evaluate((next) => Object.assign(window.script, next), fields);

export const callsOf = (page) => page.evaluate(() => window.calls);

/** Waits for `outcome`, but fails at once with the page's own words if it shows an error. */
export async function waitFor(page, outcome) {
  const errors = page.locator(".callout.bad");
  await outcome.or(errors).first().waitFor();
  expect(await errors.allTextContents()).toEqual([]);
}

export async function loadModel(page) {
  await page.getByRole("button", { name: /^(Load model|Resume download)$/ }).click();
  await waitFor(page, messageBox(page));
}

/** Types an id or an address into the picker, and presses Enter. */
export async function startLoad(page, id) {
  await page.getByLabel("Hub id or URL").fill(id);
  await page.keyboard.press("Enter");
}

export async function choosePortableKernels(page) {
  await page.getByText("Options").click();
  await page.getByLabel("Kernels").selectOption("portable");
}

/** `fields` maps labels to what is typed. */
export async function changeSettings(page, fields) {
  await button(page, "Settings").click();
  for (const [label, text] of Object.entries(fields))
    await page.getByRole("dialog").getByLabel(label).fill(text);
  await page.keyboard.press("Escape");
}

/** Gives the new turn, whose reply may still be under way. */
export async function send(page, question) {
  const turn = page.locator("article").nth(await page.locator("article").count());
  await messageBox(page).fill(question);
  await messageBox(page).press("Enter");
  return turn;
}

/** Gives the new turn once its reply has ended. */
export async function converse(page, question) {
  const turn = await send(page, question);
  await turn.locator(".figures").waitFor();
  return turn;
}

export async function editQuestion(turn, question) {
  await button(turn, "Edit question").click();
  await turn.getByLabel("Edited question").fill(question);
  await button(turn, "Send again").click();
}

/** Renames, exports or deletes a chat of the list. */
export async function actOn(page, title, action) {
  await button(page, `Actions for “${title}”`).click();
  await button(page, action).click();
}

export async function rename(page, title, newTitle) {
  await actOn(page, title, "Rename");
  await page.getByRole("textbox", { name: "Title" }).fill(newTitle);
  await page.keyboard.press("Enter");
}

/** Waits until the elements of a selector hold these texts. */
export const expectTexts = (page, selector, texts) =>
  eventually(async () => expect(await page.locator(selector).allTextContents()).toEqual(texts));

export const expectTitles = (page, titles) => expectTexts(page, ".chat-title .clipped", titles);

/** The name of the control that has the focus. */
export const focusOf = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

/** The text of the file that `action` downloads. */
export async function downloaded(page, action) {
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  return readFileSync(await download.path(), "utf8");
}

export async function figuresOf(turn) {
  return (await turn.locator(".figures").textContent()).replaceAll("\u00a0", " ");
}

export async function pickFiles(page, name, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, name).click()]);
  await chooser.setFiles(files);
}

/** Holds the page as it stands against all of axe's rules, in both themes. */
export async function expectAccessible(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const [colorScheme, runOnly] of [["dark", ["color-contrast"]], ["light"]]) {
    await page.emulateMedia({ colorScheme });
    const options = { runOnly, preload: false, resultTypes: ["violations"] };
    const violations = await page.evaluate(async (how) => (await window.axe.run(how)).violations, options);
    const found = violations.map(({ id, nodes }) => `${colorScheme} ${id}: ${nodes.map(({ html }) => html)}`);
    expect(found).toEqual([]);
  }
}
