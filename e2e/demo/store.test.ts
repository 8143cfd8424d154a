/** The chat page never loses or overwrites a saved chat. The engine is scripted; IndexedDB is Chromium's. */

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { lexer } from "marked";
import { beforeAll, expect, test } from "vitest";
import { answersOf, chatOf, expectStored, useDatabase, visitWith } from "../../demo/testing/database.ts";
import { importText } from "../../demo/testing/pictures.ts";
import {
  actOn,
  button,
  converse,
  downloaded,
  editQuestion,
  eventually,
  expectAccessible,
  expectTexts,
  expectTitles,
  figuresOf,
  loadModel,
  openTab,
  rename,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

/** Never change these files: they are what visitors have stored. */
const [FORMAT_1, FORMAT_2] = [1, 2].map((version) =>
  JSON.parse(readFileSync(join(import.meta.dirname, `../../demo/chats/version-${version}.json`), "utf8")),
);

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

const exported = async (page, name = "Export all") =>
  JSON.parse(await downloaded(page, () => button(page, name).click()));

async function expectFormat1Whole(page) {
  await button(page, "Every kind of turn").click();
  await expectTexts(
    page,
    ".question",
    FORMAT_1.chats[0].turns.map(({ question }) => question),
  );
  await expectTexts(page, ".reply :is(p, pre)", [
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
  await page.getByText("Reasoning").click();
  await page.getByText("Six sevens are forty-two.").waitFor();
  await page.getByText("The GPU was lost.").waitFor();
}

test("a store of format 1 opens whole with no model, and a record changes format only with its chat", async () => {
  const page = await visitWith(site, FORMAT_1.chats);
  await expectTitles(page, ["Every kind of turn", "こんにちは 👋"]);
  await expectFormat1Whole(page);
  expect(await useDatabase(page)).toEqual(FORMAT_1.chats);

  await rename(page, "Every kind of turn", "Every kind of turn");
  await eventually(async () =>
    expect(await useDatabase(page)).toMatchObject([{ version: 2 }, FORMAT_1.chats[1]]),
  );
  await page.reload();
  await expectFormat1Whole(page);
});

test("a tab that closes while it converts a record leaves that record whole", async () => {
  const page = await visitWith(site, FORMAT_1.chats);
  const closing = await openTab(page.context(), site.url, () => {
    // Keeps the transaction open for ever, with the new record put and not committed.
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (record) {
      const spin = () => Object.assign(this.count(), { onsuccess: spin });
      const request = put.call(this, record);
      request.addEventListener("success", () => Object.assign(window, { hasPut: true }));
      spin();
      return request;
    };
  });
  await rename(closing, "Every kind of turn", "Never saved");
  await closing.waitForFunction(() => window.hasPut);
  await closing.close();
  await page.reload();
  await expectFormat1Whole(page);
  expect(await useDatabase(page)).toEqual(FORMAT_1.chats);
});

test("a store of format 2 opens whole, and an edit keeps a question's attachments", async () => {
  const page = await visitWith(site, FORMAT_2.chats);
  expect(await exported(page)).toEqual(FORMAT_2);
  await button(page, "Every kind of version").click();
  await expectTexts(page, ".reply", ["Two coffees.", "Seven"]);
  await button(page, "Next question").click();
  await expectTexts(page, ".reply :is(p, pre)", ["Two coffees.", '{"total": 7}\n']);
  await button(page, "Previous answer").click();
  await page.getByText("The GPU was lost.").waitFor();
  await expectAccessible(page);

  await button(page, "Load model").click();
  await editQuestion(page.locator("article"), "And on this one?");
  await expectTexts(page, ".reply", ["Hello."]);
  const { messages } = FORMAT_2.chats[0];
  expect((await exported(page)).chats[0].messages).toMatchObject([
    ...messages,
    { text: "And on this one?", attachments: messages[0].attachments },
    { text: "Hello." },
  ]);
});

test("exports of either format import whole, and once", async () => {
  const page = await site.visit();
  await importText(page, JSON.stringify(FORMAT_1));
  await page.getByText("Imported 2 new chats.").waitFor();
  await expectFormat1Whole(page);
  await importText(page, `\ufeff${JSON.stringify(FORMAT_1, null, 1).replaceAll("\n", "\r\n")}`);
  await page.getByText("Imported 0 new chats.").waitFor();
  await importText(page, JSON.stringify(FORMAT_2));
  await page.getByText("Imported 1 new chat.").waitFor();

  const all = await exported(page);
  expect(all.chats[0]).toEqual({ ...FORMAT_2.chats[0], id: expect.any(String) });
  await site.visit();
  await importText(page, JSON.stringify(all));
  await page.getByText("Imported 3 new chats.").waitFor();
  await expectFormat1Whole(page);
  await importText(page, JSON.stringify(FORMAT_1));
  await page.getByText("Imported 0 new chats.").waitFor();
});

test("a file that cannot be imported is explained in a visitor's words", async () => {
  const page = await site.visit();
  await importText(page, JSON.stringify(FORMAT_1).slice(0, 200));
  await page.getByText("file.json was not imported. It is damaged, cut short or not an export").waitFor();
  await importText(page, "[]");
  const notice = page.locator(".notice", { hasText: "It is not an export of this page. Choose a file that" });
  await notice.waitFor();
  expect((await page.locator(".notice").allTextContents()).join()).not.toMatch(/token|JSON/);

  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    button(notice, "Choose a file").click(),
  ]);
  await chooser.setFiles(join(import.meta.dirname, "../../demo/chats/version-2.json"));
  await expectTitles(page, ["Every kind of version"]);
});

test("a chat exports as a whole Markdown document, whatever its messages leave open", async () => {
  const chat = chatOf("A *title*", {
    "Fix ```this": "Here:\n\n````py\nx = 1",
    "~~~\nAnd this": "",
    Why: '{"a": "`',
  });
  Object.assign(chat.turns[0], { ending: "stopped", reasoning: "```\nthinking" });
  Object.assign(chat.turns[1], { ending: "failed", error: "No *GPU*." });
  Object.assign(chat.turns[2], { ending: "length", isJson: true });
  const page = await visitWith(site, [chat]);
  const blocks = lexer(await downloaded(page, () => actOn(page, "A *title*", "Export")));
  const textsOf = (type) => blocks.filter((block) => block.type === type).map(({ text }) => text.trim());
  expect(textsOf("heading")).toEqual(["A \\*title\\*", ...Array(3).fill(["You", "sample"]).flat()]);
  expect(textsOf("code")).toEqual(["x = 1", "And this", '{"a": "`']);
  expect(textsOf("paragraph").filter((text) => text.startsWith("*"))).toEqual([
    "*Stopped*",
    "*Failed: No \\*GPU\\*.*",
    "*Cut at the token limit*",
  ]);
});

test("records that are damaged or newer are left as they are, and exported", async () => {
  const strangers = [
    { ...FORMAT_1.chats[0], id: "damaged", turns: [{ question: "Half a turn" }] },
    { ...FORMAT_2.chats[0], id: "newer", version: 3 },
  ];
  const page = await visitWith(site, [...strangers, { ...FORMAT_1.chats[1], pinned: true }]);
  await page.getByText("2 chats cannot be shown").waitFor();
  await button(page, "こんにちは 👋").click();
  await loadModel(page);
  await converse(page, "More");
  const { chats } = await exported(page);
  expect(chats).toMatchObject([{ pinned: true, messages: [{}, {}, {}, { text: "Hello." }] }, ...strangers]);
  await eventually(async () => expect(await useDatabase(page)).toEqual(chats));
});

test("a database of a newer version is not touched, and the page says so", async () => {
  const page = await visitWith(site, FORMAT_1.chats, 2);
  await button(page, "Load model").click();
  await converse(page, "Hi");
  expect(await page.getByRole("alert").textContent()).toContain("A newer version of this page");
  expect(answersOf((await exported(page, "Export chats")).chats)).toEqual(["Hello."]);
  expect(await useDatabase(page, { version: 2 })).toEqual(FORMAT_1.chats);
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

test("an import that does not fit adds nothing", async () => {
  const page = await site.visit();
  const session = await page.context().newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", {
    origin: new URL(site.url).origin,
    quotaSize: 300e3,
  });
  const large = chatOf("Large", { Hi: randomBytes(600e3).toString("base64") });
  await importText(page, JSON.stringify({ ...FORMAT_1, chats: [chatOf("Small"), large] }));
  await page.getByText("file.json was not imported. This site's storage is full.").waitFor();
  await expectTitles(page, []);
  expect(await useDatabase(page)).toEqual([]);
});

test("a chat that does not fit holds up no other, and its deletion ends the warning", async () => {
  const page = await site.chat();
  // Under a real quota, Chromium sometimes refuses a small write too, soon after it has refused a large one.
  await page.evaluate(() => {
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (record) {
      if (record.title === "Large") throw new DOMException("", "QuotaExceededError");
      return put.call(this, record);
    };
  });
  await converse(page, "Large");
  await button(page, "New chat").click();
  await setScript(page, { answer: "Saved." });
  await converse(page, "Small");
  await expectStored(page, ["Saved."]);
  expect(await page.getByRole("alert").textContent()).toContain("storage is full");
  await actOn(page, "Large", "Delete");
  await page.getByRole("alert").waitFor({ state: "detached" });
});
