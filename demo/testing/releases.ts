/** Versions of the page that differ as releases do, and a static host with the habits that make updates hard. */

import { join } from "node:path";
import { build } from "vite";
import { findFile, listen, pathOf, sendFile } from "../../e2e/support/loopback.ts";

/**
 * Builds the page with `window.release`, which has its `name`, and fetches on demand a chunk, a worker and
 * stand-ins for the maths library and its font. Each of those answers with the name.
 */
export async function buildRelease(name, outDir) {
  const text = JSON.stringify(name);
  const font = `assets/stand-in-${name.padEnd(8, "0")}.woff2`;
  const modules = {
    "/chunk.js": `export default ${text}`,
    "/typeset-stand-in.js": `export default ${text}`,
    "/thread.js": `postMessage(${text})`,
  };
  const sources = () => ({
    name: "release-sources",
    enforce: "pre",
    resolveId: (id) => Object.keys(modules).find((path) => id.endsWith(path)),
    load: (id) => modules[id],
  });
  const additions = `
    import Thread from "/thread.js?worker";
    window.release = {
      name: ${text},
      chunk: async () => (await import("/chunk.js")).default,
      maths: async () => (await import("/typeset-stand-in.js")).default,
      font: async () => (await fetch("${font}")).text(),
      worker: () => new Promise((resolve, reject) =>
        Object.assign(new Thread(), { onmessage: ({ data }) => resolve(data), onerror: reject })),
    };`;
  const entry = {
    name: "release-entry",
    enforce: "pre",
    // Vite's own plugin loads this one.
    resolveId: (id) => (id === "/thread.js?worker" ? id : undefined),
    transform: (code, id) => (id.endsWith("demo/main.tsx") ? additions + code : undefined),
    generateBundle() {
      this.emitFile({ type: "asset", fileName: font, source: name });
    },
  };
  await build({
    configFile: join(import.meta.dirname, "vite.config.ts"),
    plugins: [sources(), entry],
    worker: { plugins: () => [sources()] },
    build: { outDir },
  });
  return outDir;
}

/**
 * Serves `folders`, which maps paths such as "/chat/" to builds and may be changed. It redirects index.html to
 * its folder, lets browsers cache everything for an hour, and answers an unknown path with a page.
 */
export async function startHost(folders) {
  const server = await listen((request, response) => {
    const path = pathOf(request);
    host.requests.push(path);
    if (host.intercept?.(path, response)) return;
    response.setHeader("Cache-Control", "max-age=3600");
    if (path.endsWith("/index.html")) return void response.writeHead(308, { Location: "./" }).end();
    const file = Object.entries(folders)
      .filter(([prefix]) => path.startsWith(prefix))
      .map(([prefix, folder]) => findFile(folder, path.slice(prefix.length) || "index.html"))
      .find(Boolean);
    if (file) sendFile(request, response, file);
    else response.writeHead(200, { "Content-Type": "text/html" }).end("<!doctype html><title>Home</title>");
  });
  const host = { ...server, folders, requests: [], intercept: undefined };
  return host;
}
