/**
 * How the worker starts and fails, with dist/ as plain static files under a strict content security policy.
 * No load here gets as far as shaders: packaging.test.ts has those that generate text.
 */
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { serveFolder } from "../support/loopback.ts";

// The page and the library are in different folders, so a URL that is resolved against the wrong one fails.
const site = mkdtempSync(join(tmpdir(), "shaderlm-"));
mkdirSync(join(site, "app"));
cpSync(join(import.meta.dirname, "../..", "dist"), join(site, "library"), { recursive: true });
cpSync(join(import.meta.dirname, "../fixtures", "mistral"), join(site, "app", "model"), { recursive: true });
writeFileSync(join(site, "app", "index.html"), `<!doctype html><script type="module" src="app.js"></script>`);
writeFileSync(
  join(site, "app", "app.js"),
  `import * as all from "../library/index.js"; self.shaderlm = all;`,
);

const server = await serveFolder(site, { "Content-Security-Policy": "default-src 'self'" });
const browser = await launchChromium();
afterAll(async () => {
  await Promise.all([browser.close(), server.close()]);
  rmSync(site, { recursive: true });
});

async function openPage(prepare = async (_context) => {}) {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  await prepare(context);
  const requests = [];
  context.on("request", (request) => requests.push(request.url()));
  const page = await context.newPage();
  await page.goto(`${server.url}/app/`);
  return { page, requests };
}

const loadError = (page, source, options = {}) =>
  page.evaluate(
    async ([source, options]) => {
      const error = await shaderlm.createEngine(source, options).catch((error) => error);
      return error instanceof shaderlm.ShaderLMError && error.code;
    },
    [source, options],
  );

test("the worker imports a model's family on demand, and fetches only its own files and the model's", async () => {
  const { page, requests } = await openPage();
  // The family's reader finds that this is beyond the model's limit.
  expect(await loadError(page, "./model", { worker: true, contextLength: 513 })).toBe("invalid-option");
  const paths = requests.map((url) => url.replace(server.url, ""));
  expect(paths).toEqual(expect.arrayContaining(["/library/mistral.js", "/app/model/config.json"]));
  expect(paths.filter((path) => !/^\/(app\/|library\/[\w-]+\.js$|favicon)/.test(path))).toEqual([]);
});

test("a load error keeps its class and code across the worker, which then ends", async () => {
  const { page } = await openPage();
  const ends = [];
  page.on("worker", (worker) => ends.push(new Promise((resolve) => worker.on("close", resolve))));
  expect(await loadError(page, "./no-such-model", { worker: false })).toBe("model-not-found");
  expect(ends).toEqual([]);
  expect(await loadError(page, "./no-such-model")).toBe("model-not-found");
  expect(await Promise.all(ends)).toHaveLength(1);
});

test("a browser without WebGPU is told so before anything is fetched", async () => {
  const { page, requests } = await openPage((context) =>
    context.addInitScript("delete Navigator.prototype.gpu"),
  );
  expect(await loadError(page, "./model")).toBe("no-webgpu");
  expect(requests.filter((url) => /model|worker/.test(url))).toEqual([]);
});

test("a worker script that is missing is an error if a worker was demanded, and else a warning", async () => {
  const { page } = await openPage((context) =>
    context.route("**/worker.js", (route) => route.fulfill({ status: 404 })),
  );
  expect(await loadError(page, "./model", { worker: true })).toBe("worker-failed");
  const codes = await page.evaluate(async () => {
    const codes = [];
    const note = ({ code }) => codes.push(code);
    await shaderlm.createEngine("./no-such-model", { onWarning: note }).catch(note);
    return codes;
  });
  expect(codes).toEqual(["worker-fallback", "model-not-found"]);
});
