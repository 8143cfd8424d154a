// Looks for a Chromium that the machine already has. Plain JavaScript, so that Node 20 runs it as it is.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome.exe"];

/** The path in SHADERLM_CHROMIUM, else the first one on PATH, else undefined. */
export function installedChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const candidates = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  return process.env.SHADERLM_CHROMIUM || candidates.find((path) => existsSync(path));
}
