/**
 * The demo as it is built, in headless Chromium, with a published model from a stand-in Hub on another
 * origin. Both it and the plain page use dist/, so run `npm run build` first.
 */

import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "vite";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "./support/chromium.ts";
import { cachedModel } from "./support/hub-cache.ts";
import { listen, serveFolder } from "./support/loopback.ts";
import { startHub } from "./support/stand-in-hub.ts";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const GATED_MODEL = "gated/model";
const SYSTEM_PROMPT = "You are a helpful assistant.";
// Greedy replies of transformers 5.27 in float32. Each token leads the next best by a logit or more.
const FIRST_TURN = { question: "What is the capital of France?", reply: "The capital of France is Paris." };
// Without the first turn before it, the model only repeats this question.
const SECOND_TURN = { question: "And of Italy?", reply: "The capital of Italy is Rome." };

const root = join(import.meta.dirname, "..");
let siteFolder, site, hub, browser;

beforeAll(async () => {
  siteFolder = mkdtempSync(join(tmpdir(), "shaderlm-site-"));
  await build({
    root: join(root, "demo"),
    logLevel: "warn",
    build: { outDir: join(siteFolder, "any/folder"), emptyOutDir: false },
  });
  site = await serveFolder(siteFolder);
  const folder = await cachedModel(MODEL);
  hub = await startHub(
    { [MODEL]: folder, [GATED_MODEL]: folder },
    { gated: [GATED_MODEL], accessToken: "hf_test" },
  );
  browser = await launchChromium();
});

afterAll(async () => {
  await Promise.all([browser?.close(), hub?.close(), site?.close()]);
  rmSync(siteFolder, { recursive: true });
});

/** `page.faults` collects uncaught errors, and requests to anywhere but loopback. */
async function openPage(path, prepare = () => {}) {
  const page = await browser.newPage();
  page.setDefaultTimeout(5 * 60_000);
  page.faults = [];
  page.on("pageerror", (error) => page.faults.push(error.message));
  page.on(
    "request",
    (request) => /^https?:(?!\/\/127\.0\.0\.1:)/.test(request.url()) && page.faults.push(request.url()),
  );
  await page.addInitScript(prepare);
  await page.goto(`${site.url}/${path}`);
  return page;
}

const openDemo = (prepare?) => openPage(`any/folder/?hub=${hub.url}`, prepare);
const button = (page, name) => page.getByRole("button", { name, exact: true });

/** Waits for `outcome`, but fails at once with the page's own words if it shows an error. */
async function waitFor(page, outcome) {
  await outcome.or(page.getByRole("alert")).first().waitFor();
  expect(await page.getByRole("alert").allTextContents()).toEqual([]);
}

async function loadModel(page, { quantization, kernels }) {
  await page.getByLabel("Hub id or URL").fill(MODEL);
  await page.getByText("Options").click();
  await page.getByLabel("Quantization").selectOption(quantization);
  await page.getByLabel("Kernels").selectOption(kernels);
  await button(page, "Load model").click();
  await waitFor(page, page.getByRole("textbox", { name: "Message" }));
  expect(await page.locator("progress").evaluate((bar) => bar.position)).toBe(1);
  await page.getByText("Settings").click();
  await page.getByLabel("System prompt").fill(SYSTEM_PROMPT);
  await page.getByLabel("Temperature").fill("0");
}

async function send(page, question) {
  const turn = page.locator("article").nth(await page.locator("article").count());
  await page.getByLabel("Message").fill(question);
  await page.getByLabel("Message").press("Enter");
  return turn;
}

async function expectTurn(page, { question, reply }) {
  const turn = await send(page, question);
  await waitFor(page, turn.locator(".figures"));
  expect(await turn.locator(".reply").textContent()).toBe(reply);
  expect(await turn.locator(".figures").textContent()).toMatch(/^[\d.]+ tokens\/s · 8 tokens/);
}

describe.each([
  { kernels: "auto", quantization: "auto", facts: /^q8 weights/ },
  { kernels: "portable", quantization: "none", facts: /^bf16 weights .* portable kernels$/ },
])("with $kernels kernels", (options) => {
  let page;
  beforeAll(async () => {
    page = await openDemo();
    await loadModel(page, options);
    return () => page.close();
  });

  // First, so that the next test also shows that a stop leaves the engine sound.
  test("a stopped reply keeps its text", async () => {
    const turn = await send(page, "Write a long story.");
    // A fast GPU would finish before a click from outside the page arrived.
    await page.waitForFunction(() => {
      const hasBegun = document.querySelector(".reply")?.textContent;
      if (hasBegun) document.querySelector("#stop").click();
      return hasBegun || !document.querySelector("#chat-error").hidden;
    });
    await waitFor(page, turn.locator(".figures"));
    expect(await turn.locator(".figures").textContent()).toBe("Stopped");
    expect(await turn.locator(".reply").textContent()).toMatch(/^Once/);
  });

  test("a new chat of two turns gives transformers' replies", async () => {
    expect(await page.locator("#model-facts").textContent()).toMatch(options.facts);
    await button(page, "New chat").click();
    // A wrong model would otherwise ramble for minutes.
    await page.getByLabel("Token limit").fill("24");
    await expectTurn(page, FIRST_TURN);
    await expectTurn(page, SECOND_TURN);
  });

  test("Enter does not send during IME composition", async () => {
    await page.getByLabel("Message").fill("にほん");
    await page.getByLabel("Message").dispatchEvent("keydown", { key: "Enter", isComposing: true });
    expect(await page.getByLabel("Message").inputValue()).toBe("にほん");
  });

  test("a message past the context shows the error and is handed back", async () => {
    const question = "<b>word</b> ".repeat(2000).trim();
    await send(page, question);
    expect(await page.getByRole("alert").textContent()).toContain("context");
    expect(await page.getByLabel("Message").inputValue()).toBe(question);
    expect(page.faults).toEqual([]);
  });
});

test("nothing is fetched before a click, and a load can be cancelled", async () => {
  const unanswered = new Set();
  const silentHub = await listen((_, response) => {
    unanswered.add(response);
    response.on("close", () => unanswered.delete(response));
  });
  onTestFinished(silentHub.close);
  const page = await openPage(`any/folder/?hub=${silentHub.url}&model=${MODEL}`);
  onTestFinished(() => page.close());
  await page.waitForLoadState("networkidle");
  expect(await page.locator("#mirror").innerText()).toContain(silentHub.url);
  expect(unanswered.size).toBe(0);

  await button(page, "Load model").click();
  await expect.poll(() => unanswered.size, { timeout: 60_000 }).toBe(1);
  await button(page, "Cancel").click();
  await waitFor(page, button(page, "Load model"));
  await expect.poll(() => [unanswered.size, page.workers().length], { timeout: 60_000 }).toEqual([0, 0]);
  expect(page.faults).toEqual([]);
});

test.each([
  ["an unknown model", "nobody/nothing", undefined, "has no model nobody/nothing"],
  ["markup for an id", "<img src=x>", undefined, '"<img src=x>" is neither'],
  ["a browser without WebGPU", MODEL, () => delete Navigator.prototype.gpu, "no WebGPU"],
])("%s shows the error", async (_, id, prepare, message) => {
  const page = await openDemo(prepare);
  onTestFinished(() => page.close());
  await page.getByLabel("Hub id or URL").fill(id);
  await button(page, "Load model").click();
  expect(await page.getByRole("alert").textContent()).toContain(message);
  expect(await button(page, "Load model").isVisible()).toBe(true);
  expect(page.faults).toEqual([]);
});

test("dist/ runs in its worker from a plain module script, and a token reaches only the Hub", async () => {
  cpSync(join(root, "dist"), join(siteFolder, "shaderlm"), { recursive: true });
  const messages = [
    { role: "system", content: SYSTEM_PROMPT },
    { role: "user", content: FIRST_TURN.question },
  ];
  writeFileSync(
    join(siteFolder, "plain.html"),
    `<!doctype html>
    <script type="module">
      import { createEngine } from "./shaderlm/index.js";
      window.reply = createEngine("${GATED_MODEL}", { hubUrl: "${hub.url}", accessToken: "hf_test" }).then((engine) =>
        engine.chat.completions.create(${JSON.stringify({ messages, temperature: 0, max_tokens: 2 })}),
      );
    </script>`,
  );
  // With no GPU for the page's own thread, the reply can only come from the worker.
  const page = await openPage("plain.html", () => delete GPU.prototype.requestAdapter);
  onTestFinished(() => page.close());
  const { choices } = await page.evaluate(() => window.reply);
  expect(choices[0].message.content).toBe("The capital");
  expect(page.workers().map((worker) => worker.url())).toEqual([`${site.url}/shaderlm/worker.js`]);
  expect(hub.requests.filter(({ origin, authorization }) => origin === "cdn" && authorization)).toEqual([]);
  expect(page.faults).toEqual([]);
});
