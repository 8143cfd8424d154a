/** The chat page loses no picture that a chat or a draft names, and keeps no other. The engine is scripted. */

import { randomBytes } from "node:crypto";
import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { marked } from "marked";
import { beforeAll, expect, test } from "vitest";
import { expectStored, useDatabase, visitWith } from "../../demo/testing/database.ts";
import {
  attach,
  attachmentOf,
  CAMERA,
  CAT,
  chatWith,
  dataUrlOf,
  expectPictures,
  expectStoredPictures,
  exportOf,
  fileOf,
  idOf,
  importText,
  lastContents,
  ROCKET,
  SEEING,
} from "../../demo/testing/pictures.ts";
import {
  actOn,
  button,
  converse,
  downloaded,
  expectAccessible,
  expectTexts,
  expectTitles,
  loadModel,
  messageBox,
  openTab,
  pickFiles,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";
import { folderWith } from "../../src/sources/testing/files.ts";

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

async function startChat(page, question, ...files) {
  await button(page, "New chat").click();
  await attach(page, ...files);
  return converse(page, question);
}

async function secondTab(page, url) {
  const tab = await openTab(page.context(), url);
  await setScript(tab, SEEING);
  await loadModel(tab);
  return tab;
}

test("a deletion frees the pictures that no other chat has, and Undo brings them back", async () => {
  const page = await site.chat(SEEING);
  await startChat(page, "First", ROCKET, CAT);
  await startChat(page, "Second", ROCKET);
  await expectStored(page, ["Hello.", "Hello."]);
  await page.reload();
  await actOn(page, "First", "Delete");
  await expectStoredPictures(page, [ROCKET]);
  await button(page, "Undo").click();
  await expectStored(page, ["Hello.", "Hello."]);
  await page.reload();
  await button(page, "First").click();
  await expectPictures(page, "article", [ROCKET, CAT]);
});

test("Undo in another tab brings back the pictures of every version", async () => {
  const first = await site.chat(SEEING);
  const turn = await startChat(first, "Look", ROCKET);
  await button(turn, "Edit question").click();
  await button(turn, "Remove rocket.jpg").click();
  await button(turn, "Send again").click();
  await expectStored(first, ["Hello. Hello."]);
  const second = await secondTab(first, first.url());
  await actOn(first, "Look", "Delete");
  await expectStoredPictures(first, []);
  await first.reload();
  await button(second, "Undo").click();
  await expectStored(first, ["Hello. Hello."]);
  await button(first, "Look").click();
  await button(first, "Previous question").click();
  await expectPictures(first, "article", [ROCKET]);
});

test("a draft's pictures outlast a reload and another tab's question, and go when they are removed", async () => {
  const first = await site.chat(SEEING);
  await attach(first, ROCKET);
  const second = await secondTab(first, site.url);
  await button(second, "Remove rocket.jpg").click();
  await attach(second, CAT, CAMERA);
  await button(second, "Remove camera.png").click();
  await converse(second, "A quick one");
  await expectStoredPictures(first, [ROCKET, CAT]);
  await expectTitles(first, ["A quick one"]);
  await second.close();
  await first.reload();
  await expectPictures(first, ".dock", [ROCKET]);
  await button(first, "Remove rocket.jpg").click();
  await expectStoredPictures(first, [CAT]);
});

test("a picture that one tab has removed from its draft stays out as another tab types", async () => {
  const first = await site.chat(SEEING);
  const second = await secondTab(first, site.url);
  await attach(first, ROCKET);
  await button(second, "Remove rocket.jpg").click();
  await messageBox(second).fill("Two");
  await messageBox(first).fill("One");
  await second.waitForFunction(() => localStorage["shaderlm-drafts"].includes("One"));
  await converse(second, "Two!");
  expect(await lastContents(second)).toEqual(["Two!"]);
  await expectPictures(first, ".dock", [ROCKET]);
});

test("a draft's picture that cannot be stored is attached, with a warning", async () => {
  const page = await site.chat(SEEING);
  await page.evaluate(() => {
    IDBObjectStore.prototype.put = () => {
      throw new DOMException("", "QuotaExceededError");
    };
  });
  await attach(page, ROCKET);
  await expectTexts(page, ".notice p", [
    "The browser did not store what you attached, so a reload would lose it.",
  ]);
});

test("an edit that is typed in one tab keeps its pictures when another tab cancels", async () => {
  const first = await site.chat(SEEING);
  await button(await startChat(first, "Look", ROCKET), "Edit question").click();
  await expectStored(first, ["Hello."]);
  const second = await secondTab(first, first.url());
  await second.getByLabel("Edited question").fill("Look again");
  await button(first, "Cancel").click();
  await second.reload();
  expect(await second.getByLabel("Edited question").inputValue()).toBe("Look again");
  expect(await button(second, "Remove rocket.jpg").count()).toBe(1);
});

test("a start frees what an earlier release has deleted, and keeps what a later format names", async () => {
  const page = await site.chat(SEEING);
  await startChat(page, "Look", ROCKET, CAT);
  await expectStored(page, ["Hello."]);
  const [{ id }] = await useDatabase(page);
  await page.reload();
  await useDatabase(page, { records: [{ id, version: 3, parts: [{ picture: idOf(CAT) }] }] });
  await page.reload();
  await expectStoredPictures(page, [CAT]);
  const { pictures } = JSON.parse(await downloaded(page, () => button(page, "Export all").click()));
  expect(pictures).toEqual([dataUrlOf(CAT)]);
});

test("a picture that does not fit stays in the tab and its export, and is saved once there is room", async () => {
  const page = await site.visit();
  const session = await page.context().newCDPSession(page);
  const { origin } = new URL(site.url);
  await session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 1e6 });
  await setScript(page, SEEING);
  await loadModel(page);
  const heavy = { ...ROCKET, buffer: Buffer.concat([ROCKET.buffer, randomBytes(2e6)]) };
  await startChat(page, "Look", heavy);
  expect(await page.getByRole("alert").textContent()).toContain("storage is full");
  await expectStoredPictures(page, []);
  const { pictures } = JSON.parse(await downloaded(page, () => button(page, "Export chats").click()));
  expect(pictures).toEqual([dataUrlOf(heavy)]);

  await session.send("Storage.overrideQuotaForOrigin", { origin });
  await button(page, "Save again").click();
  await page.getByRole("alert").waitFor({ state: "detached" });
  await page.reload();
  await expectPictures(page, "article", [heavy]);
});

test("a browser that blocks storage, and so locks, still loads a model, sends pictures and replies", async () => {
  const page = await site.visit();
  await page.evaluate(() => {
    navigator.locks.request = () =>
      Promise.reject(new DOMException("The request was denied.", "SecurityError"));
  });
  await setScript(page, SEEING);
  await loadModel(page);
  await startChat(page, "Look", ROCKET);
  await expectPictures(page, "article", [ROCKET]);
});

test("an import whose chats do not fit leaves no picture behind", async () => {
  const page = await site.visit();
  const session = await page.context().newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", { origin: new URL(site.url).origin, quotaSize: 1e6 });
  const chat = { ...chatWith("Large", [attachmentOf(ROCKET)]), notes: randomBytes(2e6).toString("base64") };
  await importText(page, JSON.stringify(exportOf([chat], [dataUrlOf(ROCKET)])));
  await page.getByText("file.json was not imported. This site's storage is full.").waitFor();
  await expectTitles(page, []);
  await expectStoredPictures(page, []);
});

test("a missing picture is named, and an import of the same chat supplies it", async () => {
  const chat = chatWith("Look", [attachmentOf(ROCKET)]);
  const page = await visitWith(site, [chat]);
  await button(page, "Look").click();
  await expectTexts(page, ".missing", ["rocket.jpg is not on this device"]);
  await expectAccessible(page);
  await importText(page, JSON.stringify(exportOf([chat], [ROCKET, CAT].map(dataUrlOf))));
  await page.getByText("Imported 0 new chats.", { exact: true }).waitFor();
  await expectPictures(page, "article", [ROCKET]);
  await expectStoredPictures(page, [ROCKET]);
});

test("an import takes no address, no SVG and no bytes under another's id", async () => {
  const page = await site.visit();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  const address = `${site.url}apple-touch-icon.png`;
  const svg = fileOf("a.svg", `<svg xmlns="http://www.w3.org/2000/svg"><image href="${address}"/></svg>`);
  const attachments = [
    { ...attachmentOf(svg), mediaType: "image/png" },
    { id: address, url: address, name: "linked", mediaType: "image/png" },
    attachmentOf(ROCKET),
    null,
    { id: 7 },
  ];
  const svgs = ["image/svg+xml", "image/png"].map((mimeType) => dataUrlOf({ ...svg, mimeType }));
  const pictures = [...svgs, address, dataUrlOf(CAT), "data:image/png;base64,!", { url: address }];
  const chats = [chatWith("Odd", attachments), chatWith("Odder", "none")];
  await importText(page, JSON.stringify(exportOf(chats, pictures), null, 2));
  await page.getByText("Imported 2 new chats. The file lacks 3 pictures.").waitFor();
  await button(page, "Odder").click();
  await expectTexts(page, ".question", ["Odder"]);
  await button(page, "Odd").click();
  await expectTexts(page, ".missing .clipped", ["a.svg", "linked", "rocket.jpg"]);
  await expectStoredPictures(page, []);
  expect(requests.filter((url) => url === address)).toEqual([]);
});

test("a chat's Markdown holds its pictures", async () => {
  const page = await site.visit();
  const odd = { ...ROCKET, name: "a](b) [1].jpg" };
  const chat = chatWith("```\nLook", [odd, CAT].map(attachmentOf));
  await importText(page, JSON.stringify(exportOf([{ ...chat, title: "Look" }], [dataUrlOf(odd)])));
  const html = marked(await downloaded(page, () => actOn(page, "Look", "Export")));
  expect(html).toContain(`<img src="${dataUrlOf(odd)}" alt="a](b) [1].jpg">`);
  expect(html).toContain("<em>Missing picture: chelsea.png</em>");
});

test("an export that is longer than any string imports whole, and exports again", async () => {
  const files = Array.from({ length: 10 }, (_, n) => ({
    ...ROCKET,
    buffer: Buffer.concat([ROCKET.buffer, Buffer.alloc(41e6, n)]),
  }));
  const path = join(folderWith({}), "chats.json");
  const [head, tail] = JSON.stringify(
    exportOf([chatWith("Many", files.map(attachmentOf))], ["@"]),
    null,
    2,
  ).split('"@"');
  writeFileSync(path, head);
  for (const [n, file] of files.entries()) appendFileSync(path, `${n ? ",\n    " : ""}"${dataUrlOf(file)}"`);
  appendFileSync(path, tail);
  expect(statSync(path).size).toBeGreaterThan(2 ** 29);

  // A private window, which Playwright's contexts are, keeps its storage in memory.
  const page = await site.visit();
  await pickFiles(page, "Import", path);
  await expectTexts(page, ".notice p", ["Imported 1 new chat."]);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export all").click()]);
  expect(statSync(await download.path()).size).toBe(statSync(path).size);
});
