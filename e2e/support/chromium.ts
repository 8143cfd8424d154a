/** Finds and starts Chromium: the one that a setting names, else one on PATH, else Playwright's own. */

import { existsSync } from "node:fs";
import { type Browser, type BrowserContext, chromium } from "playwright";
import { installedChromium } from "../../scripts/chromium.js";

export function findChromium(): string {
  const path = installedChromium() ?? chromium.executablePath();
  if (existsSync(path)) return path;
  throw new Error(`No Chromium at ${path}. Set SHADERLM_CHROMIUM, or run: npx playwright install chromium`);
}

/** Headless. The default flag gives WebGPU on SwiftShader where there is no GPU. */
export function launchChromium(flags = ["--enable-unsafe-webgpu"]): Promise<Browser> {
  return chromium.launch({ executablePath: findChromium(), args: ["--disable-quic", ...flags] });
}

/** A new profile with one unpacked extension, whose pages are at `origin`. */
export async function launchWithExtension(
  folder: string,
): Promise<{ context: BrowserContext; origin: string }> {
  const context = await chromium.launchPersistentContext("", {
    executablePath: findChromium(),
    ignoreDefaultArgs: ["--disable-extensions"],
    args: ["--disable-quic", "--enable-unsafe-webgpu", `--load-extension=${folder}`],
  });
  const worker = context.serviceWorkers()[0] ?? (await context.waitForEvent("serviceworker", { timeout: 0 }));
  return { context, origin: `chrome-extension://${new URL(worker.url()).host}` };
}
