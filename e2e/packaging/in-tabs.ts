/** `worker: "shared"` and ports in Chromium, from the installed package. */
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { serveFolder } from "../support/loopback.ts";
import { startHub } from "../support/stand-in-hub.ts";
import { FIXTURE } from "./consumer.ts";

const LIBRARY = "/node_modules/shaderlm/dist/index.js";
const SHORT = { prompt: [72], max_tokens: 12, temperature: 0, ignore_eos: true };
const LARGE = { tags: "large" };

export function testInTabs({ folder, write }, { resultInNode }) {
  let browser;
  let site;
  let hub;
  beforeAll(async () => {
    write({
      "tab.html": `<script type="module">import * as all from "${LIBRARY}"; Object.assign(self, all);</script>`,
      "own-worker.js": `import { hostEngine } from "${LIBRARY}"; setTimeout(hostEngine, 200, self);`,
    });
    const starts = [launchChromium(), serveFolder(folder), startHub({ "test/model": FIXTURE })];
    [browser, site, hub] = await Promise.all(starts);
  });
  afterAll(() => Promise.all([browser.close(), site.close(), hub.close()]));

  /** Tabs of one profile. Each has `load(options)`, which leaves `engine` as a global. */
  async function openTabs(count) {
    const context = await browser.newContext();
    onTestFinished(() => context.close());
    // With no cache, every load shows in the Hub's log. With one request at a time, one that goes on blocks the others.
    const settings = {
      hubUrl: hub.url,
      cache: false,
      maxConcurrency: 1,
      quantization: "none",
      kernels: "portable",
    };
    await context.addInitScript((shared) => {
      self.warnings = [];
      self.load = async (options, id = "test/model") => {
        const onWarning = ({ code }) => warnings.push(code);
        self.engine = await createEngine(id, { ...shared, onWarning, ...options });
      };
    }, settings);
    hub.requests.length = 0;
    const openTab = async () => {
      const page = await context.newPage();
      await page.goto(`${site.url}/tab.html`);
      return page;
    };
    return Promise.all(Array.from({ length: count }, openTab));
  }

  const loadCount = () => hub.requests.filter(({ path }) => path.endsWith("/tokenizer.json")).length;
  const reply = (page) =>
    page.evaluate(async (body) => (await engine.completions.create(body)).choices[0].text, SHORT);
  const codeOf = (page, expression) => page.evaluate(`${expression}.catch((error) => error.code)`);
  /** Each engine in the shared worker holds a lock there. */
  const engineCount = (page) =>
    page.evaluate(
      `navigator.locks.query().then(({ held }) => held.filter(({ name }) => /^shaderlm-host/.test(name)).length)`,
    );

  test("two tabs share one load, and one closes in mid-stream", async () => {
    const [first, second] = await openTabs(2);
    await Promise.all([first, second].map((page) => page.evaluate(`load({ worker: "shared" })`)));
    expect([loadCount(), await engineCount(second)]).toEqual([1, 2]);

    // These would take the GPU for hours, ahead of any later request.
    await first.evaluate(async () => {
      const ask = () => engine.completions.create({ prompt: "a", n: 16, ignore_eos: true, stream: true });
      const [stream] = await Promise.all(Array.from({ length: 200 }, ask));
      await stream.next();
    });
    const waiting = reply(second);
    await first.close();
    expect(await waiting).toBe((await resultInNode()).whole);
    expect([loadCount(), await engineCount(second), await second.evaluate("warnings")]).toEqual([1, 1, []]);
  });

  test("the model is freed once the last tab has left its page", LARGE, async () => {
    const [leaving, staying] = await openTabs(2);
    // A failed load keeps the worker alive, with no model in it.
    expect(await codeOf(staying, `load({ worker: "shared" }, "test/nothing")`)).toBe("model-not-found");
    await leaving.evaluate(`load({ worker: "shared" })`);
    await leaving.goto(`${site.url}/tab.html?elsewhere`);
    await vi.waitUntil(async () => (await engineCount(staying)) === 0, 60_000);
    await staying.evaluate(`load({ worker: "shared" })`);
    expect(loadCount()).toBe(2);
  });

  test("a tab hears of the shared worker's death, and a new engine starts another", LARGE, async () => {
    const [page] = await openTabs(1);
    await page.evaluate(`load({ worker: "shared" })`);
    const failure = codeOf(page, `(async () => { for (;;) await engine.logits([1]); })()`);
    const devTools = await browser.newBrowserCDPSession();
    const { targetInfos } = await devTools.send("Target.getTargets");
    const { targetId } = targetInfos.find(({ type }) => type === "shared_worker");
    await devTools.send("Target.closeTarget", { targetId });
    expect(await failure).toBe("worker-failed");
    await page.evaluate(`load({ worker: "shared" })`);
    expect([await reply(page), await page.evaluate("warnings")]).toEqual([(await resultInNode()).whole, []]);
  });

  test("without a shared worker, a tab warns and uses a worker of its own", async () => {
    const [page] = await openTabs(1);
    await page.evaluate("delete self.SharedWorker");
    expect(await codeOf(page, `load({ worker: "shared" }, "test/nothing")`)).toBe("model-not-found");
    expect(await page.evaluate("warnings")).toEqual(["worker-fallback"]);
  });

  test("a worker of the app's own hosts an engine, however late, until it is ended", LARGE, async () => {
    const [page] = await openTabs(1);
    const missing = page.evaluate(`load({ worker: new Worker("missing.js") })`);
    // The script may fail before the engine listens, which then learns of it by the silence.
    await expect(missing).rejects.toThrow(/Nothing hosts.*(disconnected|not answered)/);
    await page.evaluate(`load({ worker: (self.own = new Worker("own-worker.js", { type: "module" })) })`);
    expect(await reply(page)).toBe((await resultInNode()).whole);
    await page.evaluate("own.terminate()");
    expect(await codeOf(page, "engine.logits([1])")).toBe("worker-failed");
  });

  test("a frame of another origin hosts an engine, whose caller hears of its removal", LARGE, async () => {
    const other = await serveFolder(folder);
    onTestFinished(other.close);
    const [page] = await openTabs(1);
    await page.setContent(`<iframe src="${other.url}/tab.html"></iframe>`);
    await page.frames()[1].evaluate("void (onmessage = ({ ports }) => hostEngine(ports[0]))");
    await page.evaluate(() => {
      const { port1, port2 } = new MessageChannel();
      frames[0].postMessage(null, "*", [port2]);
      return load({ worker: port1 });
    });
    expect(await reply(page)).toBe((await resultInNode()).whole);
    expect(await codeOf(page, "hostEngine(frames[0])")).toBe("invalid-option");
    await page.evaluate(`document.querySelector("iframe").remove()`);
    expect(await codeOf(page, "engine.logits([1])")).toBe("worker-failed");
  });
}
