/**
 * The bytes of pictures, by id. They have a database of their own, since a second store beside the chats would
 * raise that one's version. A tab holds on to each picture that it has met, so it can store it again after a
 * full disk or a deletion.
 */

import { signal } from "@preact/signals";
import { connector } from "../database.ts";
import type { Picture } from "./picture.ts";

const PICTURES = "pictures";
/** Held shared while pictures are stored and referred to, and exclusively while unreferenced ones are deleted. */
const LOCK = "shaderlm-pictures";

const connect = connector("shaderlm-pictures", PICTURES);
const held = new Map<string, Blob>();

/** Rises when this tab gets new pictures, so that thumbnails of missing ones look again. */
export const arrivals = signal(0);

export function holdPictures(pictures: Picture[]): void {
  for (const { id, blob } of pictures) held.set(id, blob);
  arrivals.value++;
}

/** Returns undefined if the picture is not on this device. */
export async function findPicture(id: string): Promise<Blob | undefined> {
  if (held.has(id)) return held.get(id);
  const stored: unknown = await connect()
    .then((database) => database.get(PICTURES, id))
    .catch(() => undefined);
  if (stored instanceof Blob && !held.has(id)) held.set(id, stored);
  return held.get(id);
}

/** Swaps stored pictures for copies, so that their deletion frees the storage and can still be undone. */
export async function holdCopies(ids: string[]): Promise<void> {
  for (const id of ids) {
    const blob = await findPicture(id);
    const bytes = await blob?.arrayBuffer().catch(() => undefined);
    if (bytes) held.set(id, new Blob([bytes], { type: blob?.type }));
  }
}

/**
 * Runs a task that stores these pictures and then the chat or draft that refers to them. No tab deletes any
 * meanwhile.
 */
export async function whileStoring(ids: string[], task: () => Promise<void>): Promise<void> {
  let running: Promise<void> | undefined;
  const run = () => (running ??= task());
  // A browser that blocks storage refuses locks too. The task then runs without.
  await (ids.some((id) => held.has(id))
    ? navigator.locks.request(LOCK, { mode: "shared" }, run).catch(run)
    : run());
}

/** Stores the pictures that this tab holds and the database lacks: all or none. */
export async function storePictures(ids: string[]): Promise<void> {
  const heldIds = [...new Set(ids)].filter((id) => held.has(id));
  if (heldIds.length === 0) return;
  const { store, done } = (await connect()).transaction(PICTURES, "readwrite");
  const writes = heldIds.map(async (id) => (await store.getKey(id)) ?? store.put(held.get(id), id));
  await Promise.all([done, ...writes]);
}

/** Deletes the pictures whose ids `choose` picks from those of all. */
export async function deletePictures(choose: (ids: string[]) => Promise<string[]>): Promise<void> {
  await navigator.locks.request(LOCK, async () => {
    const database = await connect();
    const ids = await choose((await database.getAllKeys(PICTURES)).map(String));
    await Promise.all(ids.map((id) => database.delete(PICTURES, id)));
  });
}
