/** The chat page never loses or overwrites a saved chat. The engine is scripted; IndexedDB is Chromium's. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import {
  button,
  converse,
  eventually,
  figuresOf,
  loadModel,
  openTab,
  pickFiles,
  send,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

/** Never change this file: it is what visitors have stored. */
const SAMPLE_FILE = join(import.meta.dirname, "../../demo/chats/version-1.json");
const SAMPLE = JSON.parse(readFileSync(SAMPLE_FILE, "utf8"));

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

/** Adds `records` to the database, with none of the page's code, and gives all that it holds. */
function useDatabase(page, { records = [], version = 1 } = {}) {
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
async function visitWith(records, version = 1) {
  const page = await site.visit();
  await page.evaluate(
    () =>
      new Promise((resolve) =>
        Object.assign(indexedDB.deleteDatabase("shaderlm-chats"), { onsuccess: resolve }),
      ),
  );
  await useDatabase(page, { records, version });
  await page.reload();
  await page.locator("main").waitFor();
  return page;
}

async function downloaded(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFileSync(await download.path(), "utf8");
}

const titles = (page) => page.locator(".chat-row .clipped").allTextContents();
const answersOf = (chats) => chats.map(({ turns }) => turns.map(({ answer }) => answer).join(" ")).sort();
const expectStored = (page, answers) =>
  eventually(async () => expect(answersOf(await useDatabase(page))).toEqual(answers));

test("a store of version 1 opens whole, with no model", async () => {
  const page = await visitWith(SAMPLE.chats);
  expect(await titles(page)).toEqual(["Every kind of turn", "こんにちは 👋"]);
  await button(page, "Every kind of turn").click();
  expect(await page.locator(".question").allTextContents()).toEqual(
    SAMPLE.chats[0].turns.map(({ question }) => question),
  );
  expect(await page.locator(".reply :is(p, pre)").allTextContents()).toEqual([
    "It is 42.",
    "One, two,",
    '{"a": "*b*"}\n',
    "Once",
    "upon a",
  ]);
  expect(await Promise.all((await page.locator("article").all()).map(figuresOf))).toEqual([
    "120 tokens/s · 16 tokens · first after 32 ms · context 40 of 4,096",
    "Cut at the token limit · 99 tokens/s · 4 tokens · first after 20 ms · context 30 of 32",
    "",
    "Stopped",
    "Failed",
    "Unfinished",
  ]);
  expect(JSON.parse(await downloaded(page, "Export all"))).toEqual(SAMPLE);
  await button(page, "Every kind of turn").hover();
  expect(await downloaded(page, "Export “Every kind of turn”")).toContain("> Six sevens");
});

test("an export of version 1 imports once, and a deleted chat can be brought back", async () => {
  const page = await site.visit();
  await pickFiles(page, "Import", SAMPLE_FILE);
  await page.getByText("Imported 2 new chats.").waitFor();
  const file = (text) => ({ name: "file.json", mimeType: "application/json", buffer: Buffer.from(text) });
  await pickFiles(page, "Import", file(`\ufeff${JSON.stringify(SAMPLE)}`));
  await page.getByText("Imported 0 new chats.").waitFor();
  await pickFiles(page, "Import", file("[]"));
  await page.getByText("file.json could not be imported. It is not an export").waitFor();

  await button(page, "Every kind of turn").hover();
  await button(page, "Delete “Every kind of turn”").click();
  await expectStored(page, ["こんにちは。"]);
  await button(page, "Undo").click();
  await expectStored(page, answersOf(SAMPLE.chats));
});

test("records that are damaged or newer are left as they are, and exported", async () => {
  const strangers = [
    { ...SAMPLE.chats[0], id: "damaged", turns: [{ question: "Half a turn" }] },
    { ...SAMPLE.chats[0], id: "newer", version: 2 },
  ];
  const page = await visitWith([...strangers, { ...SAMPLE.chats[1], pinned: true }]);
  await page.getByText("2 chats cannot be shown").waitFor();
  await button(page, "こんにちは 👋").click();
  await loadModel(page);
  await converse(page, "More");
  const { chats } = JSON.parse(await downloaded(page, "Export all"));
  expect(chats).toMatchObject([{ pinned: true, turns: [{}, { answer: "Hello." }] }, ...strangers]);
  await eventually(async () => expect(await useDatabase(page)).toEqual(chats));
});

test("a database of a newer version is not touched, and the page says so", async () => {
  const page = await visitWith(SAMPLE.chats, 2);
  await button(page, "Load model").click();
  await converse(page, "Hi");
  expect(await page.getByRole("alert").textContent()).toContain("A newer version of this page");
  expect(answersOf(JSON.parse(await downloaded(page, "Export chats")).chats)).toEqual(["Hello."]);
  expect(await useDatabase(page, { version: 2 })).toEqual(SAMPLE.chats);
});

test("a chat outlasts a full store, and is saved once there is room", async () => {
  const page = await site.visit();
  const session = await page.context().newCDPSession(page);
  const { origin } = new URL(site.url);
  await session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 1 });
  await loadModel(page);
  await converse(page, "Hi");
  expect(await page.getByRole("alert").textContent()).toContain("storage is full");
  expect(await useDatabase(page)).toEqual([]);

  await session.send("Storage.overrideQuotaForOrigin", { origin });
  await button(page, "Save again").click();
  await page.getByRole("alert").waitFor({ state: "detached" });
  await expectStored(page, ["Hello."]);
});

test("two tabs see each other's turns, and keep both versions when they write at once", {
  tags: "large",
}, async () => {
  const first = await site.visit();
  await loadModel(first);
  await converse(first, "Hi");
  await expectStored(first, ["Hello."]);
  const second = await openTab(first.context(), first.url());
  await loadModel(second);

  await setScript(first, { answer: "First.", holdsReply: true });
  await send(first, "From the first");
  // This also shows that a reply is saved while it streams.
  await second.locator(".reply", { hasText: "First." }).waitFor();
  await setScript(second, { answer: "Second." });
  await button(second, "Regenerate").click();
  await second.locator(".reply", { hasText: "Second." }).waitFor();
  await setScript(first, { holdsReply: false });

  await expectStored(first, ["Hello. First.", "Hello. Second."]);
  for (const page of [first, second]) await page.locator(".chat-row").nth(1).waitFor();
  expect(await first.locator(".reply").allTextContents()).toEqual(["Hello.", "First."]);
  expect(await second.locator(".reply").allTextContents()).toEqual(["Hello.", "Second."]);
});
