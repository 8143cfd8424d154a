/** `shaderlm cache`: lists the download cache, and deletes from it. It uses neither the GPU nor the network. */
import { stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { deleteCached, listCached } from "../engine/cached-models.ts";
import type { CachedModel, DeleteCachedOptions } from "../engine/load-types.ts";
import { deleteCachedModel, listCachedModels } from "../engine/node.ts";
import { defaultCacheFolder, openFolderStore } from "../sources/cache/folder-store.ts";
import { FORMAT_FOLDER, type Store } from "../sources/cache/store.ts";
import { PUBLIC_HUB, parseLocation } from "../sources/location.ts";
import { usageError } from "./arguments.ts";
import { printable } from "./terminal.ts";

const USAGE = `Usage: shaderlm cache [list]
       shaderlm cache delete <model>... [options]
       shaderlm cache delete --all

Lists the downloaded models, or deletes some. "ls" and "rm" work too.

  --revision NAME    delete only this branch, tag or commit
  --hub-url URL      delete only what came from this hub
  --all              delete every model

<model> is an id as it is listed, or the URL of a model's page.`;

const WITH_UNFINISHED = { unfinished: true };
/** The name of a model's folder. Whatever else is in the cache's folder is not ours. */
const MODEL_FOLDER = /^[0-9a-f]{32}(-[0-9a-f]{32})?$/;

export async function runCache(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      revision: { type: "string" },
      "hub-url": { type: "string" },
      all: { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(USAGE);
  const [action = "list", ...names] = positionals;
  const only = { revision: values.revision, hubUrl: values["hub-url"] };
  const isNarrowed = names.length > 0 || only.revision !== undefined || only.hubUrl !== undefined;
  if (action === "list" || action === "ls") {
    if (isNarrowed || values.all) throw usageError("The list takes no model and no option.");
    return list();
  }
  if (action !== "delete" && action !== "rm")
    throw usageError(`The cache can "list" and "delete", but not "${action}".`);
  if (values.all && isNarrowed)
    throw usageError("--all deletes every model, and takes no name and no other option.");
  if (!values.all && names.length === 0) throw usageError("Name the models to delete, or pass --all.");

  const [cached, bytes] = [await listCachedModels(WITH_UNFINISHED), await storedBytes()];
  await (values.all ? deleteAll() : deleteNamed(names, only, cached));
  const deleted = without(cached, await listCachedModels(WITH_UNFINISHED));
  const freed = `Freed ${sizeOf(Math.max(bytes - (await storedBytes()), 0))}.`;
  console.log([...deleted.map((model) => `Deleted ${labelOf(model)}`), freed].join("\n"));
}

async function list(): Promise<void> {
  const models = await listCachedModels(WITH_UNFINISHED);
  const folder = printable(resolve(defaultCacheFolder()));
  if (models.length === 0) return console.log(`No model is cached in ${folder}.`);
  const row = (bytes: number, text: string) => `${sizeOf(bytes).padStart(9)}  ${text}`;
  const rows = models.map((model) => row(model.bytes, labelOf(model)));
  console.log([...rows, row(await storedBytes(), `in all, in ${folder}`)].join("\n"));
}

/** Every name is tried out first, so that a mistake in one deletes nothing. */
async function deleteNamed(names: string[], only: DeleteCachedOptions, cached: CachedModel[]): Promise<void> {
  const targets = names
    .map((text) => text.trim())
    .map((name) => ({ name, options: narrowed(name, only, cached) }));
  for (const { name, options } of targets) {
    const trial = trialOf(await openFolderStore());
    const openStore = async () => trial;
    await deleteCached(name, options, { openStore });
    if (without(cached, await listCached(WITH_UNFINISHED, openStore)).length > 0) continue;
    const label = labelOf({ id: name, ...only, complete: true });
    throw new Error(`${label} is not cached, so nothing was deleted. "shaderlm cache" lists what is.`);
  }
  for (const { name, options } of targets) await deleteCachedModel(name, options);
}

/** It goes by folders, since a damaged record may have lost its id. */
async function deleteAll(): Promise<void> {
  const store = await openFolderStore();
  for (const folder of await modelFolders(store)) await store.remove(folder);
}

/** A pasted address may name a mirror or a revision, and then stands for no other. */
function narrowed(name: string, only: DeleteCachedOptions, cached: CachedModel[]): DeleteCachedOptions {
  if (cached.some(({ id }) => id === name)) return only;
  const mirror = cached.find(({ hubUrl }) => hubUrl && hubUrl !== PUBLIC_HUB && name.startsWith(hubUrl));
  const hubUrl = only.hubUrl ?? mirror?.hubUrl;
  const place = parseLocation(name, { hubUrl });
  const hasRevision = place.kind === "hub" && /\/(tree|blob|resolve|raw|commits?)\/./.test(name);
  return { hubUrl, revision: only.revision ?? (hasRevision ? place.revision : undefined) };
}

/** A view of the store in which removing a file only hides it. */
function trialOf(store: Store): Store {
  const hidden = new Set<string>();
  return {
    ...store,
    list: async (folder) =>
      (await store.list(folder)).filter((name) => !hidden.has(join(folder ?? "", name))),
    remove: async (folder, name = "") => void hidden.add(join(folder, name)),
  };
}

function without(models: CachedModel[], others: CachedModel[]): CachedModel[] {
  const keyOf = ({ id, revision, hubUrl }: CachedModel) => JSON.stringify([id, revision, hubUrl]);
  const keys = new Set(others.map(keyOf));
  return models.filter((model) => !keys.has(keyOf(model)));
}

/** One line of plain text, whatever a record holds. */
function labelOf({
  id,
  revision = "main",
  hubUrl = PUBLIC_HUB,
  complete,
}: Omit<CachedModel, "bytes">): string {
  const notes = [
    revision !== "main" && `revision ${revision}`,
    hubUrl !== PUBLIC_HUB && `from ${hubUrl}`,
    !complete && "unfinished",
  ].filter(Boolean);
  return printable(notes.length > 0 ? `${id} (${notes.join(", ")})` : id).replace(/\s/g, " ");
}

function sizeOf(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(2)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

const modelFolders = async (store: Store) => (await store.list()).filter((name) => MODEL_FOLDER.test(name));

/** Measured on disk: the models' own sizes would count twice the files that revisions share. */
async function storedBytes(): Promise<number> {
  const store = await openFolderStore();
  let bytes = 0;
  for (const folder of await modelFolders(store)) {
    const paths = (await store.list(folder)).map((name) =>
      join(defaultCacheFolder(), FORMAT_FOLDER, folder, name),
    );
    // A load in another process may remove a file meanwhile.
    for (const found of await Promise.all(paths.map((path) => stat(path).catch(() => undefined))))
      bytes += found?.size ?? 0;
  }
  return bytes;
}
