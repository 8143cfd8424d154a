/**
 * Takes the README's picture: the built demo, with a real model's greedy answer at this GPU's speed. The
 * model's folder is served by the stand-in Hub, so no network is needed.
 */
import { join } from "node:path";
import { parseArgs } from "node:util";
import { serveFolder } from "../e2e/support/loopback.ts";
import { startHub } from "../e2e/support/stand-in-hub.ts";
import { launchChromium } from "./chromium.ts";
import { BENCH_FOLDER, flag, text } from "./command-line.ts";

const USAGE = `Usage: node bench/dist/screenshot.js --id OWNER/NAME --folder PATH [options]

  --question TEXT   may be repeated: each starts a chat, and the last is shown
  --site FOLDER     the built demo (default: demo/dist)
  --output FILE     default: docs/chat.png
  --dark            also take the dark theme, beside it
  --max-tokens N    default: 400
  --software        accept a software GPU, to try the script itself`;

const { values } = parseArgs({
  options: {
    id: { type: "string" },
    folder: { type: "string" },
    question: {
      type: "string",
      multiple: true,
      default: [
        "Why is the sky blue?",
        "Write a Python function that tests for a prime",
        "Name three uses of a GPU",
        "Give the quadratic formula in LaTeX, then a short Python function for it",
      ],
    },
    site: text(join(BENCH_FOLDER, "../demo/dist")),
    output: text(join(BENCH_FOLDER, "../docs/chat.png")),
    "max-tokens": text("400"),
    dark: flag,
    software: flag,
  },
});
if (!values.id || !values.folder) {
  console.error(USAGE);
  process.exit(2);
}

const site = await serveFolder(values.site);
const hub = await startHub({ [values.id]: values.folder });
const browser = await launchChromium({ unsafe: false, software: values.software });
try {
  const page = await browser.newPage({
    viewport: { width: 1120, height: 720 },
    deviceScaleFactor: 1.5,
    serviceWorkers: "block",
  });
  page.setDefaultTimeout(values.software ? 600_000 : 90_000);
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  /** Fails at once, with the page's own words, if it shows an error instead. */
  async function waitFor(selector: string): Promise<string> {
    const text = await page.locator(`${selector}, .callout.bad`).first().innerText();
    if (await page.locator(".callout.bad").count()) throw new Error(text);
    return text;
  }

  await page.goto(`${site.url}/?${new URLSearchParams({ hub: hub.url, model: values.id })}`);
  console.log(await waitFor(values.software ? ".callout, .gpu-ready" : ".gpu-ready"));
  await button("Settings").click();
  await page.getByLabel("Temperature").fill("0");
  await page.getByLabel("Token limit").fill(values["max-tokens"]);
  await button("Close").click();
  await button("Load model").click();
  console.log(await waitFor("#model-facts"));
  for (const question of values.question) {
    await button("New chat").click();
    await page.getByLabel("Message").fill(question);
    await page.keyboard.press("Enter");
    console.log(await waitFor(".figures"), "\n", await waitFor(".reply"));
    // The title is written next, and would share the GPU with the next answer. A longer pause lets its clock drop.
    await page.waitForTimeout(values.software ? 60_000 : 150);
  }

  // As tall as the answer, so that the question shows too.
  const height = await page.locator(".transcript").evaluate((transcript) => transcript.clientHeight);
  await page.setViewportSize({ width: 1120, height: Math.max(560, height + 180) });
  await page.getByLabel("Message").blur();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: values.output });
  if (values.dark) {
    await page.emulateMedia({ colorScheme: "dark" });
    await page.screenshot({ path: values.output.replace(/\.png$/, "-dark.png") });
  }
} finally {
  await Promise.all([browser.close(), hub.close(), site.close()]);
}
