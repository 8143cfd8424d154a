/** Runs a module of bench/dist in a page. */
import type { JSHandle } from "playwright-core";
import { type ChromiumOptions, launchChromium } from "./chromium.ts";

/** `url` is the module's, on the benchmark's server. */
type PageOptions = ChromiumOptions & { url: string };

/** Each call starts a new browser, so that one engine cannot disturb the next. */
export async function withPageModule<Module, Result>(
  { url, ...options }: PageOptions,
  use: (module: JSHandle<Module>) => Promise<Result>,
): Promise<Result> {
  const browser = await launchChromium(options);
  try {
    const page = await browser.newPage();
    await page.goto(new URL(url).origin);
    return await use(await page.evaluateHandle(`import(${JSON.stringify(url)})`));
  } finally {
    await browser.close();
  }
}

export async function measureEach<Module>(
  engines: string[],
  options: PageOptions,
  measure: (engine: string, module: JSHandle<Module>) => Promise<void>,
): Promise<void> {
  for (const engine of engines)
    await reportFailure(engine, () =>
      withPageModule<Module, void>(options, (module) => measure(engine, module)),
    );
}

/** Reports a failure and sets the exit code, so that the benchmark's other parts still run. */
export async function reportFailure(name: string, part: () => Promise<void>): Promise<void> {
  try {
    await part();
  } catch (error) {
    console.error(`${name} failed: ${error}`);
    process.exitCode = 1;
  }
}
