/** What differs between a browser and Node, and how each opens the source that a caller names. */
import type { LoadWarning } from "../error.ts";
import type { LoadRequest } from "../protocol/backend.ts";
import { openCachedSource } from "../sources/cache/cached-source.ts";
import { openOpfsStore } from "../sources/cache/opfs-store.ts";
import type { Store } from "../sources/cache/store.ts";
import type { Source } from "../sources/source.ts";
import { openUrlSource } from "../sources/url-source.ts";

export interface Platform {
  gpu(): Promise<GPU | undefined>;
  openStore(): Promise<Store>;
  /** Returns undefined if the text is not a path on disk. */
  openPath?(text: string): Promise<Source | undefined>;
}

export const browser: Platform = { gpu: async () => navigator.gpu, openStore: openOpfsStore };

export async function openSource(
  platform: Platform,
  { location, cache = true, revision, hubUrl, accessToken }: LoadRequest,
  context: { signal: AbortSignal; onWarning(warning: LoadWarning): void },
): Promise<Source> {
  if (typeof location !== "string") {
    const { openDirectory, openPickedFiles } = await import("../sources/picked-source.ts");
    return "kind" in location ? openDirectory(location) : openPickedFiles(location);
  }
  const options = { revision, hubUrl, accessToken, ...context };
  return (
    (await platform.openPath?.(location)) ??
    (cache ? openCachedSource(location, platform.openStore, options) : openUrlSource(location, options))
  );
}
