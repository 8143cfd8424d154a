/**
 * The installed package in Chromium. Each load compiles its shaders on the CPU, so where only the worker's
 * start is in doubt, a test asks the worker for a model that is not there.
 */
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { serveFolder } from "../support/loopback.ts";
import { startHub } from "../support/stand-in-hub.ts";
import { FIXTURE, runTool } from "./consumer.ts";
import { useEngine } from "./use-engine.ts";

const MOST_GZIPPED_BYTES = 130_000;
const LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
const ISOLATED = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

const html = (script) => `<!doctype html><script type="module" src="${script}"></script>`;
const app = (from) => `import * as all from "${from}"; self.shaderlm = all;`;

export function testInPages({ folder, library, write }, { resultInNode, withWebpack }) {
  let browser;
  beforeAll(async () => {
    browser = await launchChromium(["--enable-unsafe-webgpu", LOOPBACK_ONLY]);
  });
  afterAll(() => browser.close());

  async function serve(root, headers) {
    const server = await serveFolder(root, headers);
    onTestFinished(server.close);
    return server.url;
  }

  async function open(url, prepare = async (_context) => {}) {
    const context = await browser.newContext();
    onTestFinished(() => context.close());
    await prepare(context);
    const page = await context.newPage();
    const seen = { requests: [], warnings: [], workers: [] };
    context.on("request", (request) => seen.requests.push(request.url()));
    page.on("console", (message) => message.text().includes("worker") && seen.warnings.push(message.text()));
    page.on("worker", (worker) => seen.workers.push(worker));
    await page.goto(url);
    return { page, ...seen };
  }

  async function openBuild(output, headers) {
    cpSync(FIXTURE, join(folder, output, "model"), { recursive: true });
    return open(`${await serve(join(folder, output), headers)}/`);
  }

  const expectAsInNode = async (page, options = {}) =>
    expect(await page.evaluate(`(${useEngine})(shaderlm, ${JSON.stringify(options)})`)).toEqual(
      await resultInNode(),
    );
  const codeFromWorker = (page) =>
    page.evaluate(`shaderlm.createEngine("./nothing", { worker: true }).catch((error) => error.code)`);

  test("the README's page works as pasted, and fetches at most 130 kB of gzipped code", async () => {
    const [, pasted] = /```html\n(.*?)\n```/s.exec(readFileSync(join(library, "README.md"), "utf8"));
    expect(pasted.split("\n").length).toBeLessThanOrEqual(10);
    write({ "page.html": pasted });
    // The tiny model answers to the name that the page asks the Hub for.
    const hub = await startHub({ [/createEngine\("(.*?)"/.exec(pasted)[1]]: FIXTURE });
    onTestFinished(hub.close);
    const root = await serve(folder);
    const site = `${root}/node_modules/shaderlm`;
    const { page, requests } = await open(`${root}/page.html`, (context) =>
      context.route(/^https:/, async (route) => {
        const { pathname, search } = new URL(route.request().url());
        await route.fulfill({ response: await route.fetch({ url: hub.url + pathname + search }) });
      }),
    );
    const failure = page.waitForEvent("pageerror", { timeout: 0 }).then((error) => Promise.reject(error));
    await Promise.race([
      page.waitForFunction(() => document.body?.lastChild?.data?.trim(), null, { timeout: 0, polling: 200 }),
      failure,
    ]);

    // The sampled reply may happen to repeat itself, which fetches speculation in the background. Nothing waits for that.
    const code = [...new Set(requests)].filter(
      (url) => !/^https:\/\/huggingface\.co\/|page\.html$|favicon|speculator\.js$/.test(url),
    );
    expect(code).toEqual(expect.arrayContaining([`${site}/dist/index.js`, `${site}/dist/worker.js`]));
    expect(code.filter((url) => !url.startsWith(`${site}/dist/`) || !url.endsWith(".js"))).toEqual([]);
    const sizes = code.map((url) => gzipSync(readFileSync(join(folder, new URL(url).pathname))).length);
    const total = sizes.reduce((a, b) => a + b);
    console.log(`A page fetches ${total} gzipped bytes in ${code.length} files.`);
    expect(total, code.map((url, index) => `${url} ${sizes[index]}`).join("\n")).toBeLessThanOrEqual(
      MOST_GZIPPED_BYTES,
    );
  });

  test("a plain page takes the script from another origin, isolated or not", { tags: "large" }, async () => {
    const cdn = await serve(library, { "Access-Control-Allow-Origin": "*" });
    write({ "plain/index.html": html("app.js"), "plain/app.js": app(`${cdn}/dist/index.js`) });
    expect(await codeFromWorker((await openBuild("plain")).page)).toBe("model-not-found");
    const { page, workers } = await openBuild("plain", ISOLATED);
    expect(await page.evaluate("crossOriginIsolated")).toBe(true);
    await expectAsInNode(page, { worker: true });
    const end = workers[0].waitForEvent("close", { timeout: 0 });
    await page.evaluate("engine.dispose()");
    await end;
  });

  test("a Vite app generates text under script-src 'self', and hears of its worker's death", {
    tags: "large",
  }, async () => {
    write({ "vite/index.html": html("./app.js"), "vite/app.js": app("shaderlm") });
    await runTool(join(folder, "vite"), "vite", "build");
    const { page, workers } = await openBuild("vite/dist", {
      "Content-Security-Policy": "script-src 'self'",
    });
    await expectAsInNode(page);

    // The worker ends itself as its next request comes, with no more notice than if the browser had killed it.
    await workers[0].evaluate(() => addEventListener("message", () => close()));
    const ask = () => page.evaluate("engine.logits([2]).catch((error) => error.code)");
    expect([await ask(), await ask()]).toEqual(["worker-failed", "worker-failed"]);
  });

  test("an esbuild app generates text in the page's thread, and in a worker once that is an entry", {
    tags: "large",
  }, async () => {
    write({ "esbuild/app.js": app("shaderlm"), "esbuild/out/index.html": html("app.js") });
    const bundle = (entry) =>
      runTool(folder, "esbuild", entry, "--bundle", "--format=esm", "--outdir=esbuild/out");
    await bundle("esbuild/app.js");
    const { page, warnings } = await openBuild("esbuild/out");
    await expectAsInNode(page);
    expect(warnings).toEqual([expect.stringContaining("page's own thread")]);

    await bundle("node_modules/shaderlm/dist/worker.js");
    expect(await codeFromWorker(page)).toBe("model-not-found");
  });

  if (!withWebpack) return;
  test("a webpack app generates text in a worker, with no configuration", async () => {
    write({ "webpack/src/index.js": app("shaderlm"), "webpack/dist/index.html": html("main.js") });
    const { default: webpack } = await import("webpack");
    const context = join(folder, "webpack");
    const settings = {
      context,
      output: { path: join(context, "dist") },
      mode: "production",
      performance: false,
    };
    const { compilation } = await promisify(webpack)(settings);
    expect([...compilation.errors, ...compilation.warnings]).toEqual([]);
    await expectAsInNode((await openBuild("webpack/dist")).page, { worker: true });
  });
}
