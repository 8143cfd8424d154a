/** Finds and starts Chromium: the one that a setting names, else one on PATH, else Playwright's own. */

import { existsSync } from "node:fs";
import { type Browser, chromium } from "playwright";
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
