/**
 * The chats that this tab holds, kept in step with the store and with other tabs. A chat that cannot be
 * saved stays here, and is tried again with every later save.
 */

import { batch, type Signal, signal } from "@preact/signals";
import { storePictures, whileStoring } from "../pictures/store.ts";
import { notify } from "../ui/notices.tsx";
import { messageOf } from "../wording.ts";
import { type Chat, pictureIdsIn } from "./chat.ts";
import { containsMessagesOf, merge } from "./merge.ts";
import { readChat } from "./read-chat.ts";
import { addRecords, deleteRecord, readRecord, readRecords, writeChat } from "./store.ts";
import { withBranchShown } from "./versions.ts";

/** A chat in this tab. The entry stays the same object if a conflict gives the chat a new id. */
export interface Entry {
  readonly chat: Signal<Chat>;
  /** What the store held when this tab last read or wrote it. */
  stored?: Chat;
  /** The last write could not store its pictures. */
  owesPictures?: boolean;
}

/** Unordered. Each save makes a new array, so a list renders on saves and not on each token of a reply. */
export const entries = signal<Entry[]>([]);
/** Undefined in a new chat, until its first question. */
export const active = signal<Entry>();
/** Records that are damaged or of a later format. They stay as they are, and go into exports. */
export const unreadable = signal<unknown[]>([]);
/** Why chats are not being saved. */
export const storageFault = signal<string>();

/** Each message is the id of a record that has changed. Tabs of earlier releases listen too. */
const otherTabs = new BroadcastChannel("shaderlm-chats");
const staleIds = new Set<string>();
let lastTask = Promise.resolve();

const isUnsaved = ({ chat, stored, owesPictures }: Entry) => chat.peek() !== stored || owesPictures;
const entryOf = (chat: Chat): Entry => ({ chat: signal(chat), stored: chat });

export const findEntry = (id: string) => entries.value.find(({ chat }) => chat.peek().id === id);

export function startLibrary(): Promise<void> {
  otherTabs.onmessage = ({ data: id }) => {
    staleIds.add(id);
    inTurn(refresh);
  };
  addEventListener("beforeunload", (event) => {
    if (storageFault.value && entries.value.some(isUnsaved)) event.preventDefault();
  });
  addEventListener("visibilitychange", () => entries.value.some(isUnsaved) && save());
  return inTurn(async () => {
    const records = await readRecords();
    const chats = records.map(readChat);
    entries.value = chats.flatMap((chat) => (chat ? entryOf(chat) : []));
    unreadable.value = records.filter((_, index) => !chats[index]);
  });
}

/** Adds a chat to this tab. The next save stores it. */
export function add(chat: Chat): Entry {
  const entry = { chat: signal(chat) };
  entries.value = [...entries.value, entry];
  return entry;
}

export function update(entry: Entry, change: (chat: Chat) => Chat): Promise<void> {
  entry.chat.value = change(entry.chat.value);
  return save();
}

/** Saves every chat that has changed. If one does not fit, the others are still tried. */
export function save(): Promise<void> {
  entries.value = [...entries.value];
  return inTurn(async () => {
    let fault: string | undefined;
    // One after another: near its quota, Chromium more often refuses a small write that runs beside a large one.
    for (const entry of entries.value.filter(isUnsaved)) {
      await write(entry).catch((error) => {
        fault = describeFault(error);
      });
    }
    storageFault.value = fault;
    await refresh();
  });
}

/** Stores and lists all of these new chats, or rejects and adds none. */
export async function addStored(chats: Chat[]): Promise<void> {
  await addRecords(chats);
  entries.value = [...entries.value, ...chats.map(entryOf)];
  for (const { id } of chats) otherTabs.postMessage(id);
}

export function remove(entry: Entry): Promise<void> {
  drop(entry);
  inTurn(async () => {
    if (!entry.stored) return;
    const { id } = entry.stored;
    await deleteRecord(id);
    entry.stored = undefined;
    otherTabs.postMessage(id);
    // A refresh that was already under way may have listed it again.
    staleIds.add(id);
    await refresh();
  });
  // The deletion may have made room for chats that could not be saved.
  return storageFault.value ? save() : lastTask;
}

/** Brings back a chat that was deleted. If another tab has brought back a copy that lacks any of it, both are kept. */
export function restore(entry: Entry, { wasOpen }: { wasOpen: boolean }): Promise<void> {
  const chat = entry.chat.value;
  const listed = findEntry(chat.id);
  const isBack = listed && containsMessagesOf(listed.chat.value, chat);
  if (!isBack) entries.value = [...entries.value, entry];
  if (wasOpen) active.value ??= isBack ? listed : entry;
  return save();
}

export function describeFault(error: unknown): string {
  const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
  return isFull ? "This site's storage is full. Deleting a model frees some." : messageOf(error);
}

/**
 * Stores the pictures first, so that tabs which hear of the chat find them. If they do not fit, the text is still
 * written.
 */
function write(entry: Entry): Promise<void> {
  const chat = entry.chat.value;
  const ids = pictureIdsIn(chat);
  return whileStoring(ids, async () => {
    try {
      await storePictures(ids);
      entry.owesPictures = false;
    } catch (error) {
      entry.owesPictures = true;
      throw error;
    } finally {
      await writeRecord(entry, chat);
    }
  });
}

async function writeRecord(entry: Entry, chat: Chat): Promise<void> {
  const stored = await writeChat(chat, entry.stored);
  // A reply may have grown during the write.
  mergeStored(entry, chat, stored);
  if (!stored) return;
  otherTabs.postMessage(stored.id);
  if (stored.id === chat.id) return;
  staleIds.add(chat.id);
  notify(`“${chat.title}” was also changed elsewhere. Both versions are kept.`);
}

async function refresh(): Promise<void> {
  const ids = [...staleIds];
  if (ids.length === 0) return;
  staleIds.clear();
  const records = await Promise.all(ids.map(readRecord));
  const known = new Map(entries.value.map((entry) => [entry.stored?.id, entry]));
  const added: Entry[] = [];
  for (const [index, record] of records.entries()) {
    const entry = known.get(ids[index]);
    const chat = readChat(record);
    if (!entry?.stored) added.push(...(chat ? [entryOf(chat)] : []));
    // A record of a later format leaves the chat here as it is, and its next write keeps both.
    else if (chat || record === undefined) mergeStored(entry, entry.stored, chat);
  }
  entries.value = [...entries.value, ...added];
}

/** Takes in a change of the stored chat from `base` to `stored`, and keeps this tab's own changes since `base`. */
function mergeStored(entry: Entry, base: Chat, stored: Chat | undefined): void {
  const ours = entry.chat.value;
  const wasOpen = entry === active.value;
  if (!stored) {
    const undo = { label: "Undo", run: () => restore(entry, { wasOpen }) };
    if (wasOpen || isUnsaved(entry)) notify(`“${base.title}” was deleted elsewhere.`, undo);
    entry.stored = undefined;
    drop(entry);
    return;
  }
  const merged = merge(base, ours, stored);
  // The next write meets the same conflict, and keeps both.
  if (!merged) return;
  entry.stored = stored;
  // Another tab can add to the branch that is on the screen here, but not put another in its place.
  entry.chat.value = wasOpen && ours.currentId ? withBranchShown(merged, ours.currentId) : merged;
}

function drop(entry: Entry): void {
  batch(() => {
    entries.value = entries.value.filter((other) => other !== entry);
    if (active.value === entry) active.value = undefined;
  });
}

/** One task at a time, so that each sees what the last one stored. */
function inTurn(task: () => Promise<void>): Promise<void> {
  lastTask = lastTask.then(task).catch((error) => {
    storageFault.value = describeFault(error);
  });
  return lastTask;
}
