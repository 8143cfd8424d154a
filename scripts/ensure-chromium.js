// Downloads Playwright's Chromium if the machine has no other.

import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { chromium } from "playwright";
import { installedChromium } from "./chromium.js";

if (!installedChromium() && !existsSync(chromium.executablePath())) {
  execSync("npx playwright install --no-shell chromium", { stdio: "inherit" });
}
