/** The chat page as an app: its installation, its start with no network, and its updates. */

import { cpSync, mkdtempSync, readdirSync, rmSync, truncateSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright";
import { build } from "vite";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { buildRelease, startHost } from "../../demo/testing/releases.ts";
import {
  button,
  changeSettings,
  choosePortableKernels,
  eventually,
  expectAccessible,
  loadModel,
  messageBox,
  openTab,
  PHONE,
  send,
  setScript,
  startSite,
  waitFor,
} from "../../demo/testing/site.ts";
import { findChromium } from "../support/chromium.ts";
import { startHub } from "../support/stand-in-hub.ts";

const MODEL_FOLDER = join(import.meta.dirname, "../fixtures/mistral");

/** Waits for the page's own service worker, which takes control once it has kept every file. */
const untilKept = (page) =>
  page.waitForFunction(
    () => navigator.serviceWorker.controller?.scriptURL === new URL("service-worker.js", location.href).href,
  );

/** The URLs of the files in each cache of the origin. */
const keptFiles = (page) =>
  page.evaluate(async () => {
    const urlsIn = async (name) => (await (await caches.open(name)).keys()).map(({ url }) => url);
    return Promise.all((await caches.keys()).map(urlsIn));
  });

describe("with the scripted engine", () => {
  let scratch, first, second, context;
  beforeAll(async () => {
    scratch = mkdtempSync(join(tmpdir(), "shaderlm-releases-"));
    first = await buildRelease("first", join(scratch, "first"));
    second = await buildRelease("second", join(scratch, "second"));
    // With a profile, since Chromium installs nothing from the private windows that Playwright uses by default.
    context = await chromium.launchPersistentContext(join(scratch, "profile"), {
      executablePath: findChromium(),
      args: ["--disable-gpu"],
      reducedMotion: "reduce",
      ...PHONE,
    });
    context.setDefaultTimeout(120_000);
    return async () => {
      await context.close();
      rmSync(scratch, { recursive: true });
    };
  });

  /** Starts a host on a new origin. The test fails on an uncaught error or a breach of the page's policy. */
  async function serve(folders = { "/chat/": first }) {
    const host = await startHost(folders);
    const faults = [];
    context.on("weberror", (fault) => faults.push(fault.error().message));
    context.on("console", (line) => line.text().includes("Content Security") && faults.push(line.text()));
    onTestFinished(async () => {
      for (const page of context.pages().slice(1)) await page.close();
      await host.close();
      expect(faults).toEqual([]);
    });
    return host;
  }

  async function visit(host, path = "/chat/") {
    const page = await openTab(context, host.url + path);
    await untilKept(page);
    return page;
  }

  /**
   * A headless tab is always visible, so the event is sent by hand. Not during an update: a test that polls
   * would keep the old worker busy, and the new one takes over only when that is idle.
   */
  const returnTo = (page) =>
    page.evaluate(async () => {
      const { installing, waiting } = (await navigator.serviceWorker.getRegistration()) ?? {};
      if (!installing && !waiting) document.dispatchEvent(new Event("visibilitychange"));
    });
  const notice = (page) => page.getByRole("region", { name: "Update" });
  const releaseIn = (page) => page.evaluate(() => window.release.name);
  const fetchOnDemand = (page, parts) =>
    page.evaluate((names) => Promise.all(names.map((name) => window.release[name]())), parts);
  const keptMaths = async (page) => (await keptFiles(page)).flat().filter((url) => /stand-in/.test(url));

  /** Without this, the HTTP cache could hide a file that was not kept. */
  async function goOffline(host, page) {
    await host.close();
    await (await context.newCDPSession(page)).send("Network.clearBrowserCache");
  }

  async function deploySecond(host, page) {
    host.folders["/chat/"] = second;
    // Again and again, since a look that is already under way may have found the earlier files.
    await eventually(async () => {
      await returnTo(page);
      expect(await notice(page).count()).toBe(1);
    });
  }

  test("Chromium finds it installable, and an app from a mirror's address starts there", async () => {
    const host = await serve();
    async function verdictOn(page) {
      const session = await context.newCDPSession(page);
      const { installabilityErrors } = await session.send("Page.getInstallabilityErrors");
      const { errors, manifest } = await session.send("Page.getAppManifest");
      return {
        errors: [...installabilityErrors, ...errors],
        start: manifest.startUrl,
        scope: manifest.scope,
      };
    }
    const scope = `${host.url}/chat/`;
    const mirrored = await visit(host, `/chat/?hub=${host.url}&model=a/b#chat`);
    const start = `${scope}?hub=${encodeURIComponent(host.url)}`;
    await eventually(async () => expect(await verdictOn(mirrored)).toEqual({ errors: [], start, scope }));
    const page = await visit(host, "/chat/index.html?model=a/b#chat");
    expect(await verdictOn(page)).toEqual({ errors: [], start: scope, scope });

    await page.goto(`${host.url}/another-page`);
    expect((await verdictOn(page)).errors).toContainEqual(
      expect.objectContaining({ errorId: "no-manifest" }),
    );
  });

  test("the browser's bars have the page's colour, in the system's theme and in a chosen one", {
    tags: "large",
  }, async () => {
    const page = await visit(await serve());
    const colours = () =>
      page.evaluate(() => {
        const metas = [...document.querySelectorAll("meta[name=theme-color]")];
        const { style } = document.createElement("p");
        style.color = metas.find(({ media }) => matchMedia(media).matches).content;
        return [style.color, getComputedStyle(document.documentElement).backgroundColor];
      });
    await button(page, "Settings").tap();
    for (const theme of ["dark", "light", "system"]) {
      await page.getByRole("dialog").getByLabel("Theme").selectOption(theme);
      for (const colorScheme of ["dark", "light"]) {
        await page.emulateMedia({ colorScheme });
        const [bar, background] = await colours();
        expect(bar).toBe(background);
      }
    }
  });

  test("after one visit it starts at any of its addresses, with parts that it never used", async () => {
    const host = await serve();
    const page = await visit(host);
    expect(host.requests.filter((path) => /typeset|woff2/.test(path))).toEqual([]);
    await goOffline(host, page);
    for (const address of ["index.html", "?model=a/b#chat"]) {
      await page.goto(`${host.url}/chat/${address}`);
      await button(page, "Load model").waitFor();
    }
    expect(await fetchOnDemand(page, ["chunk", "worker"])).toEqual(["first", "first"]);
    expect(await notice(page).count()).toBe(0);
  });

  test("a model and other pages in the same folder are left to the browser", async () => {
    const host = await serve({
      "/chat/": first,
      "/chat/model/": MODEL_FOLDER,
      "/chat/assets/": MODEL_FOLDER,
    });
    const page = await visit(host);
    const kept = await keptFiles(page);
    for (const path of ["model/config.json", "assets/model.safetensors", "assets/model-00000001.json"]) {
      const answered = page.waitForResponse(`**/${path}`);
      await page.evaluate((url) => fetch(url).then(({ ok }) => ok), path);
      expect((await answered).fromServiceWorker()).toBe(false);
    }
    expect(await keptFiles(page)).toEqual(kept);
    expect((await page.reload()).fromServiceWorker()).toBe(true);
    expect((await page.goto(`${host.url}/chat/about`)).fromServiceWorker()).toBe(false);
  });

  test.for(["before", "after"])(
    "maths first used %s the worker took control is kept",
    { tags: "large" },
    async (when) => {
      const host = await serve();
      host.intercept = (path, response) =>
        when === "before" && path.endsWith("service-worker.js") && response.writeHead(503).end();
      const page = await openTab(context, `${host.url}/chat/`);
      if (when === "after") await untilKept(page);
      await fetchOnDemand(page, ["maths"]);
      host.intercept = undefined;
      await eventually(async () => {
        if (when === "before") await returnTo(page);
        expect(await keptMaths(page)).toHaveLength(2);
      });

      await deploySecond(host, page);
      await goOffline(host, page);
      expect(await fetchOnDemand(page, ["font"])).toEqual(["first"]);
      await page.reload();
      expect(await fetchOnDemand(page, ["maths", "font"])).toEqual(["second", "second"]);
    },
  );

  test("an update fetches only what changed, and waits for a download and for a reply", async () => {
    const host = await serve();
    const page = await visit(host);
    await setScript(page, { holdsLoad: true, holdsReply: true });
    await button(page, "Load model").tap();
    await (await context.newCDPSession(page)).send("Network.clearBrowserCache");
    host.requests.length = 0;
    await deploySecond(host, page);
    const unchanged = readdirSync(first, { recursive: true }).filter((path) => /assets|icon-/.test(path));
    expect(unchanged.filter((path) => host.requests.includes(`/chat/${path}`))).toEqual([]);

    const reload = button(notice(page), "Reload");
    await notice(page).getByText("Wait for the model").waitFor();
    await reload.tap({ force: true });
    await setScript(page, { holdsLoad: false });
    await waitFor(page, messageBox(page));
    await messageBox(page).fill("Hi");
    await button(page, "Send").tap();
    await notice(page).getByText("Wait for replies").waitFor();
    await reload.press("Enter");
    await expectAccessible(page);
    await setScript(page, { holdsReply: false });
    await page.locator(".figures").waitFor();
    expect(await releaseIn(page)).toBe("first");

    await Promise.all([page.waitForEvent("load"), reload.tap()]);
    expect(await page.locator(".reply").textContent()).toBe("Hello.");
    expect([await releaseIn(page), await notice(page).count()]).toEqual(["second", 0]);
  });

  test("a draft survives an update", async () => {
    const host = await serve();
    const page = await visit(host);
    await loadModel(page);
    await messageBox(page).pressSequentially("Half a thou");
    await deploySecond(host, page);
    await Promise.all([page.waitForEvent("load"), button(page, "Reload").press("Enter")]);
    expect(await releaseIn(page)).toBe("second");
    expect(await messageBox(page).inputValue()).toBe("Half a thou");
  });

  test("a tab of the old version keeps its files, which go once it has closed", async () => {
    const host = await serve();
    const old = await visit(host);
    host.folders["/chat/"] = second;
    const updated = await visit(host);
    await notice(updated).waitFor();
    await updated.reload();
    expect(await fetchOnDemand(updated, ["chunk", "worker"])).toEqual(["second", "second"]);

    await goOffline(host, old);
    await button(notice(old), "Not now").tap();
    await returnTo(old);
    expect(await fetchOnDemand(old, ["chunk", "worker"])).toEqual(["first", "first"]);
    expect([await notice(old).count(), (await keptFiles(old)).length]).toEqual([0, 2]);
    await old.close();
    await eventually(async () => {
      await returnTo(updated);
      expect(await keptFiles(updated)).toHaveLength(1);
    });
    await updated.reload();
    expect(await fetchOnDemand(updated, ["chunk"])).toEqual(["second"]);
  });

  test.for([
    ["a missing chunk", (chunk) => rmSync(chunk)],
    ["half a chunk", (chunk) => truncateSync(chunk, 9)],
    ["the old index.html", (_, upload) => cpSync(join(first, "index.html"), join(upload, "index.html"))],
  ])(
    "a release with %s leaves the old version working, and comes once it is whole",
    { tags: "large" },
    async ([, damage]) => {
      const host = await serve();
      const page = await visit(host);
      const upload = mkdtempSync(join(scratch, "upload-"));
      cpSync(second, upload, { recursive: true });
      const chunk = readdirSync(join(upload, "assets")).find((name) => name.startsWith("chunk"));
      damage(join(upload, "assets", chunk), upload);
      host.folders["/chat/"] = upload;
      expect(await page.evaluate(tryToUpdate)).toBe("redundant");
      await page.reload();
      expect([await fetchOnDemand(page, ["chunk"]), await notice(page).count()]).toEqual([["first"], 0]);

      await deploySecond(host, page);
      await goOffline(host, page);
      await page.reload();
      expect(await fetchOnDemand(page, ["chunk"])).toEqual(["second"]);
    },
  );

  test("copies on one origin keep their own versions, also one inside another's folder", {
    tags: "large",
  }, async () => {
    const host = await serve({ "/chat/": first, "/chat/next/": second });
    const outer = await visit(host);
    const inner = await visit(host, "/chat/next/");
    expect(await notice(inner).count()).toBe(0);
    await inner.close();
    await goOffline(host, outer);
    await outer.reload();
    expect(await releaseIn(outer)).toBe("first");
    await outer.goto(`${host.url}/chat/next/`);
    expect(await releaseIn(outer)).toBe("second");
  });

  test("files that something else on the origin has deleted are kept again", { tags: "large" }, async () => {
    const page = await visit(await serve());
    const [kept] = await keptFiles(page);
    await page.evaluate(async () => Promise.all((await caches.keys()).map((name) => caches.delete(name))));
    await page.reload();
    await eventually(async () => expect((await keptFiles(page)).flat().sort()).toEqual(kept.sort()));
  });
});

/** Runs in the page. Returns the state that the new worker's install ends in. */
async function tryToUpdate() {
  const { installing } = await (await navigator.serviceWorker.ready).update();
  await new Promise((resolve) => installing.addEventListener("statechange", resolve));
  return installing.state;
}

describe("with the real engine", { tags: "large" }, () => {
  let site;
  beforeAll(async () => {
    site = await startSite("real", { serviceWorkers: "allow" });
    return site.close;
  });

  async function visit() {
    const hub = await startHub({ "tiny/mistral": MODEL_FOLDER });
    onTestFinished(hub.close);
    const page = await site.visit(`?hub=${hub.url}&model=tiny/mistral`);
    await changeSettings(page, { Temperature: "2", Seed: "1", "Token limit": "6" });
    await choosePortableKernels(page);
    return { hub, page };
  }

  /** The weights are random, so a reply is noise. With a seed it is the same noise each time. */
  async function answerIn(page) {
    const turn = await send(page, "Hi");
    await waitFor(page, turn.locator(".figures", { hasText: "first" }));
    return turn.locator(".reply").textContent();
  }

  test("after one visit it loads its model and gives the same reply, with its server and the Hub gone", async () => {
    const { hub, page } = await visit();
    await loadModel(page);
    const answer = await answerIn(page);
    expect(new Set(answer).size).toBeGreaterThan(1);
    await untilKept(page);
    const built = readdirSync(join(site.folder, "assets")).filter(
      (name) => !/^typeset|dictation|\.woff2$/.test(name),
    );
    expect((await keptFiles(page)).flat()).toEqual(
      expect.arrayContaining(built.map((name) => `${site.url}assets/${name}`)),
    );

    await Promise.all([site.host.close(), hub.close()]);
    await page.goto(`${site.url}?hub=${hub.url}`);
    await waitFor(page, messageBox(page));
    expect(await answerIn(page)).toBe(answer);
  });

  test("a tab of the old version loads a model after the host has replaced every script", async () => {
    const { page } = await visit();
    await untilKept(page);
    const scripts = () => readdirSync(join(site.folder, "assets")).filter((name) => name.endsWith(".js"));
    const oldScripts = scripts();
    const rolldownOptions = { output: { hashCharacters: "hex" } };
    await build({
      root: join(import.meta.dirname, "../../demo"),
      logLevel: "warn",
      build: { outDir: site.folder, emptyOutDir: true, rolldownOptions },
      worker: { rolldownOptions },
    });
    expect(scripts().filter((name) => oldScripts.includes(name))).toEqual([]);
    const updated = await openTab(page.context(), site.url);
    await Promise.all([updated.waitForEvent("load"), button(updated, "Reload").click()]);

    await loadModel(page);
    expect(await answerIn(page)).not.toBe("");
    // Had its worker not started, the engine would have fallen back to the page's thread.
    expect(page.workers()).not.toEqual([]);
  });
});
