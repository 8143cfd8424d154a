/**
 * The page's files in Cache Storage, with one cache for each version. A file is checked before it is kept,
 * because a host may answer with a stale copy, half an upload, or its home page in place of a 404.
 */

import { cacheName, digestOf, groupOf, PAGE, type Release, type TabReport } from "../release.ts";

declare const self: ServiceWorkerGlobalScope;
/** Defined by ../vite-plugin.ts. */
declare const RELEASE: Release;

export const { version, digests } = RELEASE;
export const folder = self.registration.scope;
const ownCache = cacheName(folder, version);

/** One of this version's files. It is fetched and kept if it is not kept yet. */
export async function readFile(path: string): Promise<Response> {
  const kept = await caches.match(folder + path, { cacheName: ownCache });
  if (kept) return kept;
  const response = await findIntact(path);
  await (await caches.open(ownCache)).put(folder + path, response.clone());
  return response;
}

/** Keeps every file that is missing. A group that comes on demand counts once this or an earlier version has used it. */
export async function keepFiles(report: TabReport = {}): Promise<void> {
  const keptByAnyVersion = (await Promise.all((await allCaches()).map(pathsIn))).flat();
  const keptGroups = new Set(keptByAnyVersion.map(groupOf));
  const kept = await pathsIn(ownCache);
  const needed = [PAGE, ...Object.keys(digests)].filter((path) => {
    const group = groupOf(path);
    return !group || report[group] || keptGroups.has(group);
  });
  await Promise.all(needed.filter((path) => !kept.includes(path)).map(readFile));
}

/** Deletes the caches of the versions that no tab runs. */
export async function deleteUnusedVersions(): Promise<void> {
  const names = await allCaches();
  const { held = [] } = await navigator.locks.query();
  // The next version has a cache before it has a tab.
  if (self.registration.installing || self.registration.waiting) return;
  const unused = names.filter((name) => name !== ownCache && !held.some((lock) => lock.name === name));
  await Promise.all(unused.map((name) => caches.delete(name)));
}

async function findIntact(path: string): Promise<Response> {
  const url = folder + path;
  const sources = [
    // A file that has not changed is in an earlier version's cache, or in the HTTP cache.
    ...(await allCaches()).map((name) => () => caches.match(url, { cacheName: name })),
    () => fetch(url),
    // The query gets past a CDN's stale copy, and `reload` past the browser's.
    () => fetch(`${url}?${new URLSearchParams({ version })}`, { cache: "reload" }),
  ];
  for (const source of sources) {
    const response = await source();
    if (!response?.ok) continue;
    const bytes = await response.arrayBuffer();
    // A new response, since a navigation refuses one that was redirected, as index.html often is.
    if (await isIntact(path, bytes)) return new Response(bytes, { headers: response.headers });
  }
  throw new Error(`The host does not have this version's ${path}.`);
}

async function isIntact(path: string, bytes: ArrayBuffer): Promise<boolean> {
  // Hosts add their own tags to HTML, and whoever hosts the page may narrow its policy.
  if (path === PAGE) return new TextDecoder().decode(bytes).includes(version);
  return (await digestOf(bytes)) === digests[path];
}

async function allCaches(): Promise<string[]> {
  return (await caches.keys()).filter((name) => name.startsWith(cacheName(folder, "")));
}

async function pathsIn(name: string): Promise<string[]> {
  const requests = await (await caches.open(name)).keys();
  return requests.map(({ url }) => url.slice(folder.length));
}
