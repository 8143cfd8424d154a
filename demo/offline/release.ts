/** What the build, the service worker and the page agree on about one built version of the page. */

export interface Release {
  /** A hash of all the files. index.html carries it in a `<meta>` named `VERSION_META`. */
  version: string;
  /** The SHA-256 of each file but index.html, by its path in the page's folder. */
  digests: Record<string, string>;
}

/** What a tab tells the service worker, which answers with its own version. */
export interface TabReport {
  hasUsedMaths: boolean;
}

export const PAGE = "index.html";
export const MANIFEST = "manifest.webmanifest";
export const SERVICE_WORKER = "service-worker.js";
export const VERSION_META = "shaderlm-version";

/** The maths library and its font, which most visitors never need. Takes a path or a URL. */
export const isMaths = (path: string) => /(^|\/)assets\/(typeset[^/]*|[^/]+\.woff2)$/.test(path);

/**
 * Names a version's cache, and the Web Lock that each tab of that version holds. The folder's URL is part
 * of the name, since several copies of the page may share an origin.
 */
export const cacheName = (folder: string, version: string) => `shaderlm-page ${folder} ${version}`;

export async function digestOf(bytes: BufferSource): Promise<string> {
  return btoa(String.fromCharCode(...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))));
}
