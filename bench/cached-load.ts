/**
 * Times a returning visitor: from createEngine to the first token, with the model in the browser's cache.
 * Chromium keeps its profile on disk, and is started anew for each run.
 */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { chromium } from "playwright-core";
import type { EngineOptions } from "shaderlm";
import { installedChromium } from "../scripts/chromium.js";
import { chromiumFlags } from "./chromium.ts";
import { BUILT_FOLDERS, flag, text } from "./command-line.ts";
import { startServer } from "./server.ts";

const USAGE =
  "Usage: node bench/dist/cached-load.js MODEL_FOLDER [--runs N] [--engine-options JSON] [--unsafe]";

/** Runs in the page. Times count from the call of createEngine. */
async function visit({ library, options }: { library: string; options: EngineOptions }) {
  const { createEngine }: typeof import("shaderlm") = await import(/* @vite-ignore */ library);
  const start = performance.now();
  const seconds = () => Math.round(performance.now() - start) / 1000;
  const result = {
    totalMB: 0,
    cachedMB: 0,
    headersS: 0,
    weightsS: 0,
    engineS: 0,
    firstTokenS: 0,
    warnings: "",
  };
  const engine = await createEngine("/model/", {
    ...options,
    onProgress({ totalBytes, cachedBytes }) {
      result.headersS ||= seconds();
      result.weightsS = seconds();
      result.totalMB = totalBytes / 1e6;
      result.cachedMB = cachedBytes / 1e6;
    },
    onWarning({ message }) {
      result.warnings += message;
    },
  });
  result.engineS = seconds();
  await engine.completions.create({ prompt: Array.from({ length: 32 }, (_, id) => id + 5), max_tokens: 1 });
  result.firstTokenS = seconds();
  const { weightFormat, adapter } = engine.info;
  await engine.dispose();
  return { ...result, weightFormat, adapter: adapter.vendor };
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: text("3"),
    "engine-options": text("{}"),
    unsafe: flag,
  },
});
if (!positionals[0]) throw new Error(USAGE);

const server = await startServer({
  library: BUILT_FOLDERS.library,
  model: resolve(positionals[0]),
});
const profile = mkdtempSync(join(tmpdir(), "shaderlm-profile-"));
try {
  for (let run = 0; run <= Number(values.runs); run++) {
    const browser = await chromium.launchPersistentContext(profile, {
      executablePath: installedChromium() ?? chromium.executablePath(),
      args: chromiumFlags(values),
    });
    try {
      const page = await browser.newPage();
      await page.goto(server.url);
      const options = JSON.parse(values["engine-options"]);
      const result = await page.evaluate(visit, { library: "/library/index.js", options });
      console.log(run === 0 ? "first visit" : `cached ${run}   `, JSON.stringify(result));
    } finally {
      await browser.close();
    }
  }
} finally {
  await server.close();
  rmSync(profile, { recursive: true, force: true });
}
