/** Reads and writes the chats' database with none of the page's code. */

import { expect } from "vitest";
import { eventually } from "./site.ts";

/** Adds `records` to the database, and gives all that it holds. */
export function useDatabase(page, { records = [], version = 1 } = {}) {
  return page.evaluate(
    ([records, version]) =>
      new Promise((resolve, reject) => {
        const opening = indexedDB.open("shaderlm-chats", version);
        opening.onupgradeneeded = ({ oldVersion }) =>
          oldVersion || opening.result.createObjectStore("chats", { keyPath: "id" });
        opening.onerror = () => reject(opening.error);
        opening.onsuccess = () => {
          const store = opening.result.transaction("chats", "readwrite").objectStore("chats");
          for (const record of records) store.put(record);
          const reading = store.getAll();
          store.transaction.oncomplete = () => resolve(reading.result);
          opening.result.close();
        };
      }),
    [records, version],
  );
}

/** A visit by someone whose browser already holds `records`. */
export async function visitWith(site, records, version = 1) {
  const page = await site.visit();
  await useDatabase(page, { records, version });
  await page.reload();
  await page.locator("main").waitFor();
  return page;
}

/** A record of format 1, from its questions and their answers. */
export function chatOf(title, exchanges = { Hi: "Hello." }, updatedAt = Date.now()) {
  const turns = Object.entries(exchanges).map(([question, answer]) => ({
    question,
    answer,
    reasoning: "",
    model: "sample",
    ending: "complete",
  }));
  return { version: 1, id: crypto.randomUUID(), title, updatedAt, turns };
}

/** One text for each record, of either format: all its answers, oldest first. */
export function answersOf(records) {
  const answers = ({ turns, messages }) =>
    turns?.map(({ answer }) => answer) ??
    messages.filter(({ role }) => role === "assistant").map(({ text }) => text);
  return records.map((record) => answers(record).join(" ")).sort();
}

export const expectStored = (page, answers) =>
  eventually(async () => expect(answersOf(await useDatabase(page))).toEqual(answers));
