/** dist/ as plain static files in Chromium, with no bundler, under a strict content security policy. */
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "./support/chromium.ts";
import { serveFolder } from "./support/loopback.ts";

// The page and the library are in different folders, so a URL that is resolved against the wrong one fails.
const site = mkdtempSync(join(tmpdir(), "shaderlm-"));
mkdirSync(join(site, "app"));
cpSync(join(import.meta.dirname, "..", "dist"), join(site, "library"), { recursive: true });
cpSync(join(import.meta.dirname, "fixtures", "llama"), join(site, "app", "model"), { recursive: true });
writeFileSync(join(site, "app", "index.html"), `<!doctype html><script type="module" src="app.js"></script>`);
writeFileSync(
  join(site, "app", "app.js"),
  `import * as all from "../library/index.js"; self.shaderlm = all;`,
);

const server = await serveFolder(site, { "Content-Security-Policy": "default-src 'self'" });
const browser = await launchChromium();
afterAll(async () => {
  await Promise.all([browser.close(), server.close()]);
  rmSync(site, { recursive: true });
});

async function openPage(prepare = async (_context) => {}) {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  await prepare(context);
  const requests = [];
  context.on("request", (request) => requests.push(request.url()));
  const page = await context.newPage();
  await page.goto(`${server.url}/app/`);
  return { page, requests };
}

const loadError = (page, source) =>
  page.evaluate(async (source) => {
    const error = await shaderlm.createEngine(source).catch((error) => error);
    return error instanceof shaderlm.ShaderLMError && error.code;
  }, source);

/** Runs in the page. */
async function useEngine(options) {
  const progress = [];
  const onProgress = (step) => progress.push(step.loadedBytes / step.totalBytes);
  const engine = await shaderlm.createEngine("./model", {
    ...options,
    kernels: "portable",
    contextLength: 64,
    onProgress,
  });
  const { create } = engine.completions;
  // Prompts of one token need no prefill, whose kernels a software GPU is slow to compile.
  const body = { prompt: "H", max_tokens: 12, ignore_eos: true };
  const whole = (await create(body)).choices[0].text;

  const controller = new AbortController();
  const reason = new Error("enough");
  let abortedWithReason = false;
  try {
    for await (const _ of await create({ ...body, stream: true }, { signal: controller.signal })) {
      controller.abort(reason);
    }
  } catch (error) {
    abortedWithReason = error === reason;
  }

  let streamed = "";
  for await (const chunk of await create({ ...body, stream: true })) streamed += chunk.choices[0].text;
  const logits = await engine.logits([1]);
  const overflow = await engine.logits(Array(65).fill(1)).catch((error) => error);
  await engine.dispose();
  return {
    whole,
    streamed,
    abortedWithReason,
    progress: progress.at(-1),
    logitCount: logits instanceof Float32Array && logits.length,
    errorCode: overflow instanceof shaderlm.ShaderLMError && overflow.code,
  };
}

test("a worker is the default, behaves as the page's own thread does, and ends on dispose", async () => {
  const { page } = await openPage();
  const workerEnds = [];
  page.on("worker", (worker) => workerEnds.push(new Promise((resolve) => worker.on("close", resolve))));

  const direct = await page.evaluate(useEngine, { worker: false });
  expect(direct.whole).not.toBe("");
  expect(direct).toEqual({
    whole: direct.streamed,
    streamed: direct.whole,
    abortedWithReason: true,
    progress: 1,
    logitCount: 288,
    errorCode: "context-overflow",
  });
  expect(workerEnds).toHaveLength(0);

  expect(await page.evaluate(useEngine, {})).toEqual(direct);
  expect(await Promise.all(workerEnds)).toHaveLength(1);
});

test("a load error keeps its class and code across the worker", async () => {
  const { page } = await openPage();
  expect(await loadError(page, "./no-such-model")).toBe("model-not-found");
});

test("a browser without WebGPU is told so before anything is fetched", async () => {
  const { page, requests } = await openPage((context) =>
    context.addInitScript("delete Navigator.prototype.gpu"),
  );
  expect(await loadError(page, "./model")).toBe("no-webgpu");
  expect(requests.filter((url) => /model|worker/.test(url))).toEqual([]);
});

test("a worker script that is missing is an error, not a hang", async () => {
  const { page } = await openPage((context) =>
    context.route("**/worker.js", (route) => route.fulfill({ status: 404 })),
  );
  expect(await loadError(page, "./model")).toBe("worker-failed");
});
