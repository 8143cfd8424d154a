/** Starts the Firefox that is installed, with WebGPU and with no way out to the network. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { json } from "node:stream/consumers";
import { type Browser, launch } from "puppeteer-core";
import { findFile, listen, pathOf, type Server, sendFile } from "./loopback.ts";

const ROOT = join(import.meta.dirname, "..", "..");

/** A whole path, since Puppeteer does not search PATH. */
export const FIREFOX = ["firefox-esr", "firefox"]
  .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
  .find(existsSync);

function preferences(proxy: Server) {
  const port = Number(new URL(proxy.url).port);
  return {
    "dom.webgpu.enabled": true,
    "gfx.webgpu.ignore-blocklist": true,
    // Whatever Firefox would fetch for itself ends at the test's server, which has none of it.
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.http_port": port,
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.ssl_port": port,
    "network.proxy.allow_bypass": false,
    "network.proxy.failover_direct": false,
    "network.dns.disabled": true,
    "network.captive-portal-service.enabled": false,
    "network.connectivity-service.enabled": false,
    "datareporting.policy.dataSubmissionEnabled": false,
    // These only cost time at the start.
    "browser.newtabpage.enabled": false,
    "browser.preonboarding.enabled": false,
    "browser.aboutwelcome.enabled": false,
    "dom.ipc.processPrelaunch.enabled": false,
  };
}

/**
 * Headless, and driven by Puppeteer over WebDriver BiDi. Playwright needs either its own patched Firefox or
 * the command `emulation.setMediaFeaturesOverride`, which Firefox 153 lacks.
 */
export async function launchFirefox(): Promise<Browser> {
  const proxy = await listen((_, response) => response.writeHead(404).end());
  const browser = await launch({
    browser: "firefox",
    executablePath: FIREFOX,
    extraPrefsFirefox: preferences(proxy),
  });
  browser.on("disconnected", proxy.close);
  return browser;
}

/**
 * Runs a script with dist/ and the fixtures at hand. The page posts its result, so no driver is needed.
 * `script` runs in the page, so it must stand alone. It gets the library and `input`, and gives plain data.
 */
export async function runInFirefox<Input>(
  script: (shaderlm: typeof import("shaderlm"), input: Input) => Promise<unknown>,
  input: Input,
): Promise<unknown> {
  const page = `<!doctype html><meta charset="utf-8"><script type="module">
    const outcome = await import("/dist/index.js")
      .then((shaderlm) => (${script})(shaderlm, ${JSON.stringify(input)}))
      .then((result) => ({ result }), (error) => ({ error: \`\${error}\` }));
    fetch("/outcome", { method: "POST", body: JSON.stringify(outcome) });
  </script>`;
  let report: (outcome: unknown) => void;
  const reported = new Promise((resolve) => {
    report = resolve;
  });
  const server = await listen(async (request, response) => {
    const path = pathOf(request);
    const file = /^\/(dist|e2e\/fixtures)\//.test(path) && findFile(ROOT, path);
    if (file) return sendFile(request, response, file);
    if (path === "/outcome") report(await json(request));
    if (path === "/") response.writeHead(200, { "Content-Type": "text/html" }).end(page);
    else response.writeHead(404).end();
  });

  const profile = await mkdtemp(join(tmpdir(), "shaderlm-"));
  const lines = Object.entries(preferences(server)).map(
    ([name, value]) => `user_pref(${JSON.stringify(name)}, ${JSON.stringify(value)});\n`,
  );
  await writeFile(join(profile, "user.js"), lines.join(""));
  const flags = ["--headless", "--no-remote", "--profile", profile, server.url];
  const child = spawn(FIREFOX ?? "firefox", flags, { stdio: "ignore" });
  const exited = once(child, "exit").then(([code]) => ({ error: `Firefox ended with ${code}.` }));
  try {
    const { result, error } = (await Promise.race([reported, exited])) as {
      result?: unknown;
      error?: string;
    };
    if (error) throw new Error(error);
    return result;
  } finally {
    child.kill();
    await Promise.all([exited, server.close()]);
    await rm(profile, { recursive: true, maxRetries: 5 });
  }
}
