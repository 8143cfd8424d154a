/** Runs a module of bench/dist in a new browser for each engine, so that one cannot disturb the next. */
import type { JSHandle } from "playwright-core";
import { type ChromiumOptions, launchChromium } from "./chromium.ts";

/** `url` is the module's, on the benchmark's server. */
export async function measureEach<Module>(
  engines: string[],
  { url, ...options }: ChromiumOptions & { url: string },
  measure: (engine: string, module: JSHandle<Module>) => Promise<void>,
): Promise<void> {
  for (const engine of engines) {
    await carryOn(engine, async () => {
      const browser = await launchChromium(options);
      try {
        const page = await browser.newPage();
        await page.goto(new URL(url).origin);
        await measure(engine, await page.evaluateHandle(`import(${JSON.stringify(url)})`));
      } finally {
        await browser.close();
      }
    });
  }
}

/** Reports a failure and sets the exit code, so that the benchmark's other parts still run. */
export async function carryOn(name: string, part: () => Promise<void>): Promise<void> {
  try {
    await part();
  } catch (error) {
    console.error(`${name} failed: ${error}`);
    process.exitCode = 1;
  }
}
