/** One conversation in Firefox, through the page as it is built, with the real engine and a tiny model. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "vite";
import { expect, onTestFinished, test } from "vitest";
import { FIREFOX, launchFirefox } from "../support/firefox.ts";
import { serveFolder } from "../support/loopback.ts";
import { startHub } from "../support/stand-in-hub.ts";

const MODEL = "tiny/mistral";

const MESSAGE_BOX = "textarea[aria-label=Message]";

const textsOf = (page, selector) => page.$$eval(selector, (all) => all.map(({ textContent }) => textContent));

/** Waits for `selector`, but fails at once with the page's own words if it shows an error. */
async function waitFor(page, selector) {
  await page.waitForSelector(`${selector}, .callout.bad`);
  expect(await textsOf(page, ".callout.bad")).toEqual([]);
}

async function answerTo(page, question) {
  const earlierTurns = (await page.$$("article")).length;
  await page.type(MESSAGE_BOX, question);
  await page.keyboard.press("Enter");
  await waitFor(page, `article:nth-of-type(${earlierTurns + 1}) .figures`);
  expect((await textsOf(page, ".figures")).at(-1)).toMatch(/\b6\stokens/);
  return (await textsOf(page, ".reply")).at(-1);
}

test.skipIf(!FIREFOX && !process.env.SHADERLM_REQUIRE_TIERS)(
  "a conversation goes on after a reload, by which time the page's server and the Hub have gone",
  { tags: "large" },
  async () => {
    const folder = mkdtempSync(join(tmpdir(), "shaderlm-site-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const root = join(import.meta.dirname, "../../demo");
    await build({ root, logLevel: "warn", build: { outDir: folder, emptyOutDir: false } });
    const host = await serveFolder(folder);
    const hub = await startHub({ [MODEL]: join(import.meta.dirname, "../fixtures/mistral") });
    const browser = await launchFirefox();
    onTestFinished(async () => void (await Promise.all([browser.close(), host.close(), hub.close()])));

    const page = await browser.newPage();
    page.setDefaultTimeout(180_000);
    const faults = [];
    page.on("pageerror", ({ message }) => faults.push(message));
    await page.goto(`${host.url}/?hub=${hub.url}&model=${MODEL}`);
    await page.waitForFunction(() => navigator.serviceWorker.controller);
    await page.locator("[aria-label=Settings]").click();
    // The weights are random, so a reply is noise that would not end by itself.
    for (const [name, text] of Object.entries({ temperature: "2", seed: "1", maxTokens: "6" }))
      await page.locator(`dialog [name=${name}]`).fill(text);
    await page.locator("[aria-label=Close]").click();
    await page.locator("button::-p-text(Load model)").click();
    await waitFor(page, MESSAGE_BOX);
    const answer = await answerTo(page, "Hi");
    expect(new Set(answer).size).toBeGreaterThan(1);

    await Promise.all([host.close(), hub.close()]);
    await page.reload();
    await waitFor(page, MESSAGE_BOX);
    expect(await textsOf(page, ".reply")).toEqual([answer]);
    expect(await answerTo(page, "Why?")).not.toBe("");
    expect(await textsOf(page, ".question")).toEqual(["Hi", "Why?"]);
    // Firefox counts the failed request to the Hub as an error, though the engine catches it.
    expect(faults.filter((fault) => !fault.includes(`${hub.url}/api/`))).toEqual([]);
  },
);
