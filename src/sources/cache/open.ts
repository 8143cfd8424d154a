/** Opens a model on the web through the cache: at the host's version, or else at the one that is cached. */
import { ShaderLMError } from "../../error.ts";
import { chosenGguf } from "../gguf-choice.ts";
import { fromRoot, type Location, parseLocation } from "../location.ts";
import type { Source } from "../source.ts";
import { type UrlSourceOptions, webHost } from "../url-source.ts";
import type { Snapshot } from "../web-folder.ts";
import { CachedSource, type CacheOptions } from "./cached-source.ts";
import { ENCODER_FILE, identityOf, type RecordedFile } from "./format.ts";
import { cacheWarning, ModelFolder } from "./model-folder.ts";
import type { Store } from "./store.ts";

type Options = UrlSourceOptions & CacheOptions;

/** Returns undefined, with a warning, if the store cannot be opened. */
export async function openCachedSource(location: string, openStore: () => Promise<Store>, options: Options) {
  return openPlace(parseLocation(location, options), openStore, options);
}

async function openPlace(
  place: Location,
  openStore: () => Promise<Store>,
  options: Options,
): Promise<Source | undefined> {
  const { signal, recovery, onWarning = () => {} } = options;
  const host = webHost(place, options);
  const isInSubfolder = place.kind === "hub" && place.subfolder !== "";
  const warn = (cause: unknown) => void onWarning(cacheWarning(cause));
  const folderOf = (store: Store, tag?: string) =>
    ModelFolder.open(store, { ...identityOf(place), tag }, onWarning);

  /** The folder that the place stood for when it was last loaded. Only GGUF models' folders have a hyphen. */
  async function knownFolder(store: Store): Promise<ModelFolder> {
    const named = await folderOf(store, place.gguf);
    if (named.completeRecord() || !(await store.list()).some((name) => name.includes("-"))) return named;
    const tag = await (await import("./gguf-folders.ts")).cachedTag(store, place);
    return tag ? folderOf(store, tag) : named;
  }
  const folder = await openStore().then(knownFolder).catch(warn);
  if (!folder) return undefined;
  if (folder.identity.tag && isInSubfolder) return openPlace(fromRoot(place), openStore, options);

  const record = folder.completeRecord();
  const snapshotOf = (files: RecordedFile[]): Snapshot => ({
    commit: record?.commit,
    files: new Map(files.map(({ path, stored, ...file }) => [path, file])),
  });
  try {
    if (recovery?.remedy === "offline") throw recovery.error;
    const remote = await host.open(record && snapshotOf(record.files));
    // A choice that fails is reported by `ggufPaths`.
    const tag = (await chosenGguf(remote, place.gguf).catch(() => folder.identity))?.tag;
    if (tag && isInSubfolder) return await openPlace(fromRoot(place), openStore, options);
    const current = tag === folder.identity.tag ? folder : await folderOf(folder.store, tag).catch(warn);
    return current && new CachedSource(remote, current, options);
  } catch (error) {
    if (!record || !(error instanceof ShaderLMError) || signal?.aborted) throw error;
    onWarning({
      code: "offline",
      message: `The cached model is used, and may be out of date. ${error.message}`,
    });
    folder.stopWriting();
    // The network may be back by the first image.
    const remote = host.at(
      snapshotOf(record.files.filter(({ path, stored }) => stored || ENCODER_FILE.test(path))),
    );
    return new CachedSource(remote, folder, { ...options, recovery: { remedy: "offline", error } });
  }
}
