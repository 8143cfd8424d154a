/** The recipes of docs/recipes.md, and the example of docs/threads.md, from the installed package. A tiny model stands in for theirs. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { FIRST_READ_BYTES } from "../../src/sources/safetensors-layout.ts";
import { launchChromium, launchWithExtension } from "../support/chromium.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { serveFolder } from "../support/loopback.ts";
import { startHub } from "../support/stand-in-hub.ts";
import { ENVIRONMENT, FIXTURE, run, runTool } from "./consumer.ts";
import { codeBlocks, recipe, section } from "./manual.ts";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const NEXT_PACKAGES = "next@16 react react-dom typescript@5 @types/react @types/node@20";
const LARGE = { tags: "large" };
/** The tests' own limit ends a hang. */
const PATIENTLY = { timeout: 0 };

/** Resolves with the first URL that the command prints. */
async function startServer(folder, command) {
  const settings = { cwd: folder, env: ENVIRONMENT, detached: true, stdio: ["ignore", "pipe", "inherit"] };
  const server = spawn("sh", ["-c", command], settings);
  const exit = once(server, "exit");
  onTestFinished(async () => {
    if (server.exitCode === null) process.kill(-server.pid, "SIGKILL");
    await exit;
  });
  for await (const line of createInterface(server.stdout)) {
    const url = /http:\/\/127\.0\.0\.1:\d+\S*/.exec(line)?.[0];
    if (!url) continue;
    server.stdout.resume();
    return url;
  }
  throw new Error(`"${command}" printed no address.`);
}

/** Runs `use` on a new page, and fails at once if the page throws. */
async function visit(context, url, use) {
  const page = await context.newPage();
  page.setDefaultTimeout(0);
  const failure = new Promise((_, reject) => page.on("pageerror", reject));
  try {
    return await Promise.race([page.goto(url).then(() => use(page)), failure]);
  } finally {
    await page.close();
  }
}

/** A reply grows chunk by chunk, whereas an error's message is there at once. */
async function expectGrowingOutput(page) {
  const output = page.locator("output").first();
  const seen = new Set([""]);
  while (seen.size < 3) {
    seen.add(await output.textContent());
    await page.waitForTimeout(20);
    expect([...seen].join()).not.toMatch(/shaderlm|worker|WebGPU|http/);
  }
}

export function testInApps({ folder, library, write }, { withAllRecipes }) {
  let browser;
  let hub;
  let replaced;
  beforeAll(async () => {
    [browser, hub] = await Promise.all([launchChromium(), startHub({ [MODEL]: FIXTURE })]);
    replaced = { [MODEL]: `${hub.url}/${MODEL}/resolve/main/` };
  });
  afterAll(() => Promise.all([browser.close(), hub.close()]));

  const shell = (command) => run(folder, "sh", "-c", command);
  async function serve(path) {
    const server = await serveFolder(join(folder, path));
    onTestFinished(server.close);
    return server.url;
  }

  test("the Next.js recipe builds and chats with no configuration, and in development", LARGE, async () => {
    await shell(`npm install ${NEXT_PACKAGES}`);
    write({
      ...recipe(library, "Next.js", { folder: "next", replaced }).files,
      "next/app/layout.tsx": `export default function Layout({ children }: { children: React.ReactNode }) {
        return <html lang="en"><body>{children}</body></html>;
      }`,
      "next/app/tokens/route.ts": `import { createEngine } from "shaderlm";
        export async function POST() {
          await using engine = await createEngine("./model", { quantization: "none", kernels: "portable" });
          return Response.json(await engine.detokenize(await engine.tokenize("Hi")));
        }`,
    });
    expect(await shell("npx --offline next build next 2>&1")).not.toMatch(/warning/i);
    for (const mode of ["start", "dev"]) {
      const url = await startServer(folder, `npx --offline next ${mode} next -H 127.0.0.1 -p 0`);
      await visit(browser, url, async (page) => {
        await page.getByRole("button", { name: "Ask" }).click(PATIENTLY);
        await expectGrowingOutput(page);
      });
      expect(await (await fetch(`${url}/tokens`, { method: "POST" })).json()).toBe("Hi");
    }
  });

  test("the extension's recipe chats, and its callers hear of the service worker's end", LARGE, async () => {
    const { files, commands } = recipe(library, "A browser extension", { replaced });
    write({ ...files, "extension/empty.html": "" });
    for (const command of commands) await shell(command);
    const { context, origin } = await launchWithExtension(join(folder, "extension"));
    onTestFinished(() => context.close());

    await visit(context, `${origin}/empty.html`, async (page) => {
      // A second page joins the popup's model, and keeps it when the popup closes in mid-stream.
      await visit(context, `${origin}/popup.html`, async (popup) => {
        await expectGrowingOutput(popup);
        hub.requests.length = 0;
        await page.evaluate(`import("./shaderlm.js").then(async ({ createEngine }) => {
          self.engine = await createEngine("${replaced[MODEL]}", { worker: chrome.runtime.connect() });
        })`);
      });
      const logits = await page.evaluate(
        "engine.logits([1]).then((each) => [each.constructor.name, each.length])",
      );
      expect([logits, hub.requests]).toEqual([["Float32Array", 263], []]);

      const failure = page.evaluate(`(async () => {
        for (;;) await engine.completions.create({ prompt: "a", ignore_eos: true });
      })().catch((error) => error.code)`);
      const devTools = await context.newCDPSession(page);
      await devTools.send("ServiceWorker.enable");
      await devTools.send("ServiceWorker.stopAllWorkers");
      expect(await failure).toBe("worker-failed");
    });
  });

  if (!withAllRecipes) return;

  test(
    "a site's service worker answers OpenAI's routes, and the main entry names its own",
    LARGE,
    async () => {
      const [example] = codeBlocks(section(library, "docs/threads.md", "In a service worker"), "js");
      write({
        "site/index.html": "",
        "site/source.js": example.replace(MODEL, replaced[MODEL]),
        "site/wrong/worker.js": `import * as all from "../dist/index.js";
        import { compileGraph } from "../dist/graph.js";
        const calls = [all.createEngine, all.inspectModel, all.deleteCachedModel, all.hostEngine, compileGraph];
        const failures = calls.map((call) => call("a/b")).concat(all.listCachedModels());
        const described = Promise.all(failures.map((each) => each.catch((error) => error.code + ": " + error.message)));
        onmessage = async ({ source }) => source.postMessage(await described);`,
      });
      await shell("cp -r node_modules/shaderlm/dist site/");
      await runTool(folder, "esbuild", "site/source.js", "--bundle", "--outfile=site/worker.js");
      await visit(browser, `${await serve("site")}/`, async (page) => {
        const failures = await page.evaluate(async () => {
          const { installing } = await navigator.serviceWorker.register("wrong/worker.js", {
            type: "module",
          });
          installing.postMessage(null);
          return new Promise((resolve) => {
            navigator.serviceWorker.onmessage = ({ data }) => resolve(data);
          });
        });
        const advice = expect.stringMatching(/^worker-failed: .*"shaderlm\/service-worker"/);
        expect(failures).toEqual(Array(6).fill(advice));

        await page.evaluate(
          `navigator.serviceWorker.register("worker.js").then(() => navigator.serviceWorker.ready)`,
        );
        await page.reload();
        const reply = await page.evaluate(async () => {
          const format = { type: "json_schema", name: "answer", schema: { enum: ["yes", "no"] } };
          const body = JSON.stringify({ input: "Hi", text: { format } });
          return (await fetch("/v1/responses", { method: "POST", body })).json();
        });
        expect(reply.output[0].content[0].text.trim()).toMatch(/^"(yes|no)"$/);
      });
    },
  );

  test.for([
    ["as it stands", {}],
    ["with the provider's defaults", { "model, providerOptions,": "model," }],
  ])("the recipe of React with the AI SDK holds a conversation, %s", LARGE, async ([, change]) => {
    const settings = { folder: "react", replaced: { ...replaced, ...change } };
    const { files, commands } = recipe(library, "React with the AI SDK", settings);
    write(files);
    for (const command of commands) await shell(command);
    await runTool(join(folder, "react"), "vite", "build");
    await visit(browser, `${await serve("react/dist")}/`, async (page) => {
      // The page shows only that an error occurred. The SDK logs its cause.
      const logged = [];
      page.on("console", (message) => logged.push(message.text()));
      for (const [turn, question] of ["Hi", "And then?"].entries()) {
        await page.getByLabel("Question").fill(question);
        await page.getByRole("button", { name: "Send" }).click();
        await page
          .locator(".assistant")
          .nth(turn)
          .or(page.locator("output:not(:empty)"))
          .first()
          .waitFor({ state: "attached" });
        await page.locator("button:enabled").waitFor();
        expect(await page.locator("output").textContent(), logged.join("\n")).toBe("");
      }
      expect(await page.locator(".user").allTextContents()).toEqual(["Hi", "And then?"]);
      expect((await page.locator(".assistant").allTextContents()).join("")).not.toBe("");
    });
  });

  test(
    "the recipe of documents answers from the right passage, with its published models",
    LARGE,
    async () => {
      const ids = [MODEL, "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"];
      const folders = await Promise.all(ids.map(async (id) => [id, await cachedModel(id)]));
      write(recipe(library, "Chat with documents", { replaced: Object.fromEntries(folders) }).files);
      expect(await shell("node documents.mjs")).toMatch(/platform 7.*\nSource: The night train to Vienna/is);
    },
  );

  test("the recipe of the fallback uses the server only where there is no WebGPU", LARGE, async () => {
    const site = await serve("fallback/dist");
    const heading = "Falling back to a server";
    const [install, serveCommand] = recipe(library, heading, {
      replaced: { [MODEL]: "./model", "http://localhost:5173": `${site} --port 0` },
    }).commands;
    await shell(install);
    const api = await startServer(folder, serveCommand);
    const inPage = { ...replaced, "http://127.0.0.1:8000/v1": api };
    write(recipe(library, heading, { folder: "fallback", replaced: inPage }).files);
    await runTool(join(folder, "fallback"), "vite", "build");

    const withoutWebGpu = await launchChromium(["--disable-gpu"]);
    onTestFinished(() => withoutWebGpu.close());
    const outcome = async (each) => {
      const requestCount = hub.requests.length;
      const title = await visit(each, `${site}/`, (page) =>
        expectGrowingOutput(page).then(() => page.title()),
      );
      const reads = hub.requests.slice(requestCount).filter(({ origin }) => origin === "cdn");
      const gotWeights = reads.some(({ range }) => !(Number(/-(\d+)$/.exec(range)?.[1]) < FIRST_READ_BYTES));
      return { title, gotWeights };
    };
    // A load reads the header while it waits for an adapter, and that read would hold all of the tiny model.
    hub.push(MODEL, await cachedModel(MODEL));
    expect(await outcome(withoutWebGpu)).toEqual({ title: "Answered by the server", gotWeights: false });
    hub.push(MODEL, FIXTURE);
    expect((await outcome(browser)).title).toBe("");
  });
}
