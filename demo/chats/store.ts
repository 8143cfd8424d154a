/**
 * Saved chats in IndexedDB, one record for each. A write replaces only what its writer last saw, so nothing
 * that another tab or a later release wrote is ever overwritten, and neither is a damaged record.
 */

import { type IDBPDatabase, openDB } from "idb";
import { type Chat, isSameRecord } from "./chat.ts";

const DATABASE = "shaderlm-chats";
const CHATS = "chats";

let connection: Promise<IDBPDatabase> | undefined;

async function connect(): Promise<IDBPDatabase> {
  connection ??= openDB(DATABASE, 1, {
    upgrade: (database) => void database.createObjectStore(CHATS, { keyPath: "id" }),
    // A later release, in another tab, waits for this one to let go.
    blocking: disconnect,
    terminated: disconnect,
  });
  try {
    return await connection;
  } catch (error) {
    connection = undefined;
    const isNewer = error instanceof DOMException && error.name === "VersionError";
    throw isNewer ? new Error("A newer version of this page has saved chats here. Reload to get it.") : error;
  }
}

function disconnect(): void {
  connection?.then((database) => database.close());
  connection = undefined;
}

/** Every record, readable or not. */
export async function readRecords(): Promise<unknown[]> {
  return (await connect()).getAll(CHATS);
}

export async function readRecord(id: string): Promise<unknown> {
  return (await connect()).get(CHATS, id);
}

/** Returns the id that the chat was saved under: a new one, if its own holds something other than `lastSeen`. */
export async function writeChat(chat: Chat, lastSeen: Chat | undefined): Promise<string> {
  const { store, done } = (await connect()).transaction(CHATS, "readwrite");
  async function write() {
    const found: unknown = await store.get(chat.id);
    const id = found === undefined || isSameRecord(found, lastSeen) ? chat.id : crypto.randomUUID();
    await store.put({ ...chat, id });
    return id;
  }
  // A full disk shows only when the transaction commits.
  const [id] = await Promise.all([write(), done]);
  return id;
}

export async function deleteRecord(id: string): Promise<void> {
  await (await connect()).delete(CHATS, id);
}
