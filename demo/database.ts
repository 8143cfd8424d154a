/** Opens the page's IndexedDB databases. Each stays at version 1, with one store. */

import { type IDBPDatabase, openDB } from "idb";

/** Returns a function that gives the connection, and opens it again if it has been closed. */
export function connector(name: string, store: string, keyPath?: string): () => Promise<IDBPDatabase> {
  let connection: Promise<IDBPDatabase> | undefined;

  function disconnect(): void {
    connection?.then((database) => database.close());
    connection = undefined;
  }

  return async () => {
    connection ??= openDB(name, 1, {
      upgrade: (database) => void database.createObjectStore(store, { keyPath }),
      // A later release, in another tab, waits for this one to let go.
      blocking: disconnect,
      terminated: disconnect,
    });
    try {
      return await connection;
    } catch (error) {
      connection = undefined;
      if (!(error instanceof DOMException && error.name === "VersionError")) throw error;
      throw new Error("A newer version of this page has saved chats here. Reload to get it.");
    }
  };
}
