/** What differs between a browser and Node, and how each opens the source that a caller names. */
import type { LoadWarning } from "../error.ts";
import { openCachedSource } from "../loader/cache/cached-source.ts";
import { openOpfsStore } from "../loader/cache/opfs-store.ts";
import type { Store } from "../loader/cache/store.ts";
import type { Source } from "../loader/source.ts";
import { openUrlSource } from "../loader/url-source.ts";
import type { LoadRequest } from "./backend.ts";

export interface Platform {
  gpu(): Promise<GPU | undefined>;
  openStore(): Promise<Store>;
  /** Undefined if the text is no path on disk. */
  openPath?(text: string): Promise<Source | undefined>;
}

export const browser: Platform = { gpu: async () => navigator.gpu, openStore: openOpfsStore };

export async function openSource(
  platform: Platform,
  { location, cache = true, revision, hubUrl, accessToken }: LoadRequest,
  context: { signal: AbortSignal; onWarning(warning: LoadWarning): void },
): Promise<Source> {
  if (typeof location !== "string") {
    const { openDirectory, openPickedFiles } = await import("../loader/picked-source.ts");
    return "kind" in location ? openDirectory(location) : openPickedFiles(location);
  }
  const options = { revision, hubUrl, accessToken, ...context };
  return (
    (await platform.openPath?.(location)) ??
    (cache ? openCachedSource(location, platform.openStore, options) : openUrlSource(location, options))
  );
}
