/**
 * Chromium's GPU process dies under an engine in a worker, as it does when a driver resets. A software GPU
 * compiles the model twice for this, which takes a minute.
 */
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { serveFolder } from "../support/loopback.ts";

test("the requests under way fail as lost, and the next one reloads from the picked files", async () => {
  const [server, browser] = await Promise.all([
    serveFolder(join(import.meta.dirname, "../..")),
    launchChromium(),
  ]);
  onTestFinished(() => Promise.all([browser.close(), server.close()]));
  const [page, devTools] = await Promise.all([browser.newPage(), browser.newBrowserCDPSession()]);
  await page.exposeFunction("crashGpu", () => devTools.send("Browser.crashGpuProcess"));
  await page.route(`${server.url}/`, (route) =>
    route.fulfill({
      contentType: "text/html",
      body: `<input type="file" webkitdirectory>
        <script type="module">import * as all from "/dist/index.js"; self.shaderlm = all;</script>`,
    }),
  );
  await page.goto(server.url);
  await page.setInputFiles("input", join(import.meta.dirname, "../fixtures", "mistral"));

  const seen = await page.evaluate(async () => {
    const engine = await shaderlm.createEngine(document.querySelector("input").files, {
      kernels: "portable",
    });
    const { create } = engine.completions;
    // Prompts of one token need no prefill, whose kernels a software GPU is slow to compile.
    const body = { prompt: [72], max_tokens: 6, ignore_eos: true, temperature: 0, presence_penalty: 2 };
    const before = await create(body);
    let chunks = 0;
    let code;
    try {
      for await (const _ of await create({ ...body, max_tokens: 500, stream: true })) {
        if (++chunks === 1) crashGpu();
      }
    } catch (error) {
      code = error.code;
    }
    const after = await create(body);
    return { code, texts: [before, after].map(({ choices }) => choices[0].text), info: engine.info };
  });
  expect(seen.code).toBe("device-lost");
  expect(seen.texts[1]).toBe(seen.texts[0]);
  expect(seen.info.gpuBytes).toBeGreaterThan(0);
});
