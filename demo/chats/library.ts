/**
 * The chats that this tab holds, kept in step with the store and with other tabs. A chat that cannot be
 * saved stays here, and is tried again with every later save.
 */

import { effect, type Signal, signal } from "@preact/signals";
import { notify } from "../ui/notices.tsx";
import { messageOf } from "../wording.ts";
import { type Chat, isChat } from "./chat.ts";
import { deleteRecord, readRecord, readRecords, writeChat } from "./store.ts";

/** Stands for one chat even when its id changes. */
export interface Entry {
  readonly chat: Signal<Chat>;
  /** What the store held when this tab last read or wrote it. */
  stored?: Chat;
  isReplying?: boolean;
}

/** The newest first. */
export const entries = signal<Entry[]>([]);
/** Undefined in a new chat, until its first question. */
export const active = signal<Entry>();
/** Records that are damaged or of a later version. They stay as they are, and go into exports. */
export const unreadable = signal<unknown[]>([]);
/** Why chats are not being saved. */
export const storageFault = signal<string>();

const otherTabs = new BroadcastChannel("shaderlm-chats");
let lastTask = Promise.resolve();

const isUnsaved = ({ chat, stored }: Entry) => chat.value !== stored;

export async function startLibrary(): Promise<void> {
  otherTabs.onmessage = ({ data: id }) => inTurn(() => refresh(id));
  addEventListener("beforeunload", (event) => {
    if (storageFault.value && entries.value.some(isUnsaved)) event.preventDefault();
  });
  addEventListener("visibilitychange", () => entries.value.some(isUnsaved) && save());
  await inTurn(async () => {
    const records = await readRecords();
    list(records.filter(isChat).map((chat) => ({ chat: signal(chat), stored: chat })));
    unreadable.value = records.filter((record) => !isChat(record));
  });

  // The address names the open chat, so that each tab comes back to its own.
  const openNamedChat = () => {
    active.value = entries.value.find(({ chat }) => `#${chat.value.id}` === location.hash);
  };
  openNamedChat();
  addEventListener("hashchange", openNamedChat);
  effect(() => {
    const url = new URL(location.href);
    url.hash = active.value?.chat.value.id ?? "";
    if (url.href !== location.href) history.replaceState(null, "", url);
  });
}

export function add(chat: Chat): Entry {
  const entry = { chat: signal(chat) };
  list([entry, ...entries.value]);
  return entry;
}

/** Saves every chat that has changed. */
export function save(): Promise<void> {
  list(entries.value);
  return inTurn(async () => {
    for (const entry of entries.value.filter(isUnsaved)) await write(entry);
    storageFault.value = undefined;
  });
}

export function remove(entry: Entry): Promise<void> {
  drop(entry);
  return inTurn(async () => {
    if (!entry.stored) return;
    await deleteRecord(entry.stored.id);
    otherTabs.postMessage(entry.stored.id);
  });
}

async function write(entry: Entry): Promise<void> {
  // Otherwise a browser that is short of space may clear the site, and one that holds models is a large one.
  if (!entry.stored) navigator.storage?.persist();
  const chat = entry.chat.value;
  const id = await writeChat(chat, entry.stored);
  entry.stored = id === chat.id ? chat : { ...chat, id };
  otherTabs.postMessage(id);
  if (id === chat.id) return;
  // A reply may have grown during the write.
  entry.chat.value = entry.chat.value === chat ? entry.stored : { ...entry.chat.value, id };
  await refresh(chat.id);
  notify(`“${chat.title}” was also changed elsewhere. Both versions are kept.`);
}

async function refresh(id: string): Promise<void> {
  const record = await readRecord(id);
  const entry = entries.value.find(({ stored }) => stored?.id === id);
  // Its next write will find the difference, and keep both.
  if (entry && (entry.isReplying || isUnsaved(entry))) return;
  if (isChat(record)) {
    const target = entry ?? add(record);
    target.stored = record;
    target.chat.value = record;
    list(entries.value);
  } else if (entry) drop(entry);
}

function list(all: Entry[]): void {
  entries.value = all.toSorted((a, b) => b.chat.value.updatedAt - a.chat.value.updatedAt);
}

function drop(entry: Entry): void {
  entries.value = entries.value.filter((other) => other !== entry);
  if (active.value === entry) active.value = undefined;
}

/** One task at a time, so that each sees what the last one stored. */
function inTurn(task: () => Promise<void>): Promise<void> {
  lastTask = lastTask.then(task).catch((error) => {
    const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
    storageFault.value = isFull
      ? "This site's storage is full. Deleting a model frees some."
      : messageOf(error);
  });
  return lastTask;
}
