/** What the build, the service worker and the page agree on about one built version of the page. */

export interface Release {
  /** A hash of all the files. index.html carries it in a `<meta>` named `VERSION_META`. */
  version: string;
  /** The SHA-256 of each file but index.html, by its path in the page's folder. */
  digests: Record<string, string>;
}

/** What a tab tells the service worker, which answers with its own version. */
export type TabReport = Partial<Record<keyof typeof ON_DEMAND, boolean>>;

export const PAGE = "index.html";
export const MANIFEST = "manifest.webmanifest";
export const SERVICE_WORKER = "service-worker.js";
export const VERSION_META = "shaderlm-version";

/** The maths library and its font, which most visitors never need. Takes a path or a URL. */
export const isMaths = (path: string) => /(^|\/)assets\/(typeset[^/]*|[^/]+\.woff2)$/.test(path);

const isDictation = (path: string) => /(^|\/)assets\/dictation[^/]*$/.test(path);

/** The groups of files that are kept only once used, each by the field that reports its use. Old tabs report too. */
const ON_DEMAND = { hasUsedMaths: isMaths, hasUsedDictation: isDictation };

/** Returns nothing for a file that every visitor needs. */
export function groupOf(path: string): keyof TabReport | undefined {
  return (Object.keys(ON_DEMAND) as (keyof TabReport)[]).find((group) => ON_DEMAND[group](path));
}

/**
 * Names a version's cache, and the Web Lock that each tab of that version holds. The folder's URL is part
 * of the name, since several copies of the page may share an origin.
 */
export const cacheName = (folder: string, version: string) => `shaderlm-page ${folder} ${version}`;

export async function digestOf(bytes: BufferSource): Promise<string> {
  return btoa(String.fromCharCode(...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))));
}
