/**
 * Answers requests for the page's own files from the cache, and leaves all other requests to the browser.
 *
 * A new version takes over every tab once all its files are kept and the old worker is idle. From then on any
 * reload gets it. Tabs that still run an older version get their chunks from that version's cache, which stays
 * while they are open.
 */

import { isMaths, MANIFEST, PAGE, type TabReport } from "../release.ts";
import { deleteUnusedVersions, digests, folder, keepFiles, readFile, version } from "./files.ts";

declare const self: ServiceWorkerGlobalScope;

/** How Vite names a built file of any version. */
const HASHED_FILE = /^assets\/[^/]+-[\w-]{8}\.\w+$/;

self.addEventListener("install", (event) => event.waitUntil(keepFiles().then(() => self.skipWaiting())));
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("message", (event) => {
  event.source?.postMessage(version);
  // This order, because an old cache may hold the only sign that maths or dictation has been used.
  event.waitUntil(keepFiles(event.data as TabReport).then(deleteUnusedVersions));
});

self.addEventListener("fetch", (event) => {
  const { request } = event;
  // Where a file can be neither read nor kept, the page works as it would with no service worker.
  const answer = findAnswer(request)?.catch(() => undefined);
  if (answer) event.respondWith(answer.then((response) => response ?? fetch(request)));
});

/** Returns undefined at once for a request that is not for one of the page's files. */
function findAnswer({ url, method, mode, destination }: Request): Promise<Response | undefined> | undefined {
  if (method !== "GET" || !url.startsWith(folder)) return undefined;
  const path = url.slice(folder.length).replace(/[?#].*/, "");
  if (mode === "navigate") return path === "" || path === PAGE ? readFile(PAGE) : undefined;
  const hub = new URL(url).searchParams.get("hub");
  if (path === MANIFEST && hub) return manifestFor(hub);
  if (Object.hasOwn(digests, path)) return readFile(path);
  // A request from `fetch()` has no destination. It is for a model's file, unless it is for a maths font.
  const isOfAnotherVersion = HASHED_FILE.test(path) && (destination !== "" || isMaths(path));
  return isOfAnotherVersion ? caches.match(folder + path) : undefined;
}

/** An app that is installed from a `?hub=` address starts there: its models are cached under that mirror. */
async function manifestFor(hub: string): Promise<Response> {
  const manifest = await (await readFile(MANIFEST)).json();
  return Response.json({ ...manifest, start_url: `./?${new URLSearchParams({ hub })}` });
}
