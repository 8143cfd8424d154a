/** What differs between a browser and Node, and how each opens the source that a caller names. */
import type { LoadWarning } from "../error.ts";
import type { LoadRequest } from "../protocol/backend.ts";
import type { ImageReader } from "../protocol/images.ts";
import { openCachedSource } from "../sources/cache/open.ts";
import { openOpfsStore } from "../sources/cache/opfs-store.ts";
import type { Store } from "../sources/cache/store.ts";
import { type Try, withRecovery } from "../sources/recover.ts";
import type { CreateSha256 } from "../sources/sha256.ts";
import type { Source } from "../sources/source.ts";
import { openUrlSource } from "../sources/url-source.ts";

export interface Platform {
  gpu(): Promise<GPU | undefined>;
  openStore(): Promise<Store>;
  createSha256: CreateSha256;
  images(): Promise<ImageReader>;
  /** Returns undefined if the text is not a path on disk. */
  openPath?(text: string): Promise<Source | undefined>;
}

export const browser: Platform = {
  gpu: async () => navigator.gpu,
  openStore: openOpfsStore,
  // WebAssembly would be faster, but a strict content security policy forbids it.
  createSha256: async () => (await import("../sources/streaming-sha256.ts")).createSha256(),
  images: async () => (await import("../tasks/chat/images/files/browser-images.ts")).browserImages,
};

interface SourceRequest extends LoadRequest {
  signal: AbortSignal;
  onWarning(warning: LoadWarning): void;
  /** Sees each source that is opened: with an adapter there are two. */
  onOpen?(source: Source, location: LoadRequest["location"]): Promise<void>;
}

/** Calls `use` with the source that the request names: once, or again if the cache can mend its failure. */
export function withSource<Result>(
  { openPath, openStore, createSha256 }: Platform,
  request: SourceRequest,
  use: (source: Source, context: Try) => Promise<Result>,
): Promise<Result> {
  const { location, cache = true, revision, hubUrl, accessToken, onWarning } = request;
  const open: Parameters<typeof withRecovery>[0] = async (signal, recovery) => {
    if (typeof location !== "string") {
      const { openDirectory, openPickedFiles } = await import("../sources/picked-source.ts");
      return "kind" in location ? openDirectory(location) : openPickedFiles(location);
    }
    const options = { revision, hubUrl, accessToken, signal, onWarning, createSha256, recovery };
    const source =
      (await openPath?.(location)) ?? (cache && (await openCachedSource(location, openStore, options)));
    if (source) return source;
    const { checkedSource } = await import("../sources/checked-source.ts");
    return checkedSource(await openUrlSource(location, options), createSha256);
  };
  const show: typeof use = async (source, context) => {
    await request.onOpen?.(source, location);
    return use(source, context);
  };
  return withRecovery(open, show, request.signal);
}
