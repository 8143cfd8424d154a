/**
 * Saved chats in IndexedDB, one record for each. Nothing that another tab or a later release wrote is ever
 * overwritten, and neither is a damaged record.
 *
 * Each record names its own format, and the database stays at version 1. Raising that would shut out the tabs
 * that still run an earlier release, along with whatever they had yet to save.
 */

import { connector } from "../database.ts";
import type { Chat } from "./chat.ts";
import { merge } from "./merge.ts";
import { readChat } from "./read-chat.ts";

const CHATS = "chats";

const connect = connector("shaderlm-chats", CHATS, "id");

/** Every record, readable or not. */
export async function readRecords(): Promise<unknown[]> {
  return (await connect()).getAll(CHATS);
}

export async function readRecord(id: string): Promise<unknown> {
  return (await connect()).get(CHATS, id);
}

/**
 * `lastSeen` is what the writer last read or wrote under the chat's id. Returns the chat as it is now stored: merged
 * with what others wrote since, or under a new id if the two cannot be merged. One that was deleted stays deleted.
 */
export async function writeChat(chat: Chat, lastSeen: Chat | undefined): Promise<Chat | undefined> {
  const { store, done } = (await connect()).transaction(CHATS, "readwrite");
  async function write() {
    const record: unknown = await store.get(chat.id);
    if (record === undefined && lastSeen) return undefined;
    const found = readChat(record);
    const merged = record === undefined ? chat : found && lastSeen && merge(lastSeen, chat, found);
    const stored = merged ?? { ...chat, id: crypto.randomUUID() };
    await store.put(stored);
    return stored;
  }
  // A full disk shows only when the transaction commits.
  const [stored] = await Promise.all([write(), done]);
  return stored;
}

/** Adds all the chats or none. Their ids must be new. */
export async function addRecords(chats: Chat[]): Promise<void> {
  const { store, done } = (await connect()).transaction(CHATS, "readwrite");
  await Promise.all([done, ...chats.map((chat) => store.add(chat))]);
}

export async function deleteRecord(id: string): Promise<void> {
  await (await connect()).delete(CHATS, id);
}
