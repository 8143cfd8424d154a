/** Tabs of the chat page agree on their chats, also where one still runs the release that wrote format 1. */

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "vite";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { expectStored, useDatabase } from "../../demo/testing/database.ts";
import { attach, CAT, expectPictures, ROCKET, SEEING } from "../../demo/testing/pictures.ts";
import {
  actOn,
  button,
  callsOf,
  converse,
  editQuestion,
  eventually,
  expectTexts,
  expectTitles,
  figuresOf,
  loadModel,
  messageBox,
  openTab,
  rename,
  send,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

const ROOT = join(import.meta.dirname, "../..");
const FORMAT_1_RELEASE = "64cb771";
const RELEASE_BEFORE_PICTURES = "e8307b0";
/** A shallow clone lacks the older of the two. */
const hasRelease = spawnSync("git", ["cat-file", "-e", FORMAT_1_RELEASE], { cwd: ROOT }).status === 0;

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

/** The first tab is writing "First." in a chat that both have open. */
async function twoTabs() {
  const first = await site.chat();
  await converse(first, "Hi");
  await setScript(first, { answer: "First.", holdsReply: true });
  await send(first, "More");
  const second = await openTab(first.context(), first.url());
  await loadModel(second);
  // This also shows that a reply is saved while it streams.
  await expectTexts(second, ".reply", ["Hello.", "First."]);
  return [first, second];
}

test("a reply shows as live in another tab, whose own changes join the same chat", async () => {
  const [first, second] = await twoTabs();
  await expectTexts(second, "article:last-child > footer", ["Replying in another tab"]);
  await messageBox(second).fill("Too soon");
  await messageBox(second).press("Enter");
  await rename(second, "Hi", "Renamed");
  await setScript(second, { answer: "Second." });
  await button(second, "Regenerate").click();
  await setScript(first, { holdsReply: false });

  await expectStored(first, ["Hello. First. Second."]);
  await expectTitles(first, ["Renamed"]);
  await expectTexts(first, ".reply, .versions", ["Hello.", "1/2", "First."]);
  await expectTexts(second, ".reply, .versions", ["Second.", "2/2"]);
  await button(second, "Previous answer").click();
  for (const page of [first, second]) {
    await expectTexts(page, ".reply", ["Hello.", "First."]);
    await page.locator("article:last-child .figures", { hasText: "tokens" }).waitFor();
    expect(await messageBox(page).inputValue()).toBe("Too soon");
  }
});

test("what is typed in one tab outlasts another tab's question in the same place", async () => {
  const first = await site.chat();
  await messageBox(first).fill("A long letter");
  const second = await openTab(first.context(), site.url);
  await loadModel(second);
  expect(await messageBox(second).inputValue()).toBe("A long letter");
  await converse(second, "A quick one");
  await second.close();
  await expectTitles(first, ["A quick one"]);
  expect(await messageBox(first).inputValue()).toBe("A long letter");
  await first.reload();
  expect(await messageBox(first).inputValue()).toBe("A long letter");
});

test("a reply whose tab closes shows as unfinished, and can be continued", async () => {
  const watching = await site.chat({ answer: " And the rest." });
  const replying = await openTab(watching.context(), site.url);
  await setScript(replying, { holdsReply: true });
  await loadModel(replying);
  await send(replying, "Hi");
  await button(watching, "Hi").click();
  await expectTexts(watching, "article :is(.reply, footer)", ["Hello.", "Replying in another tab"]);
  await replying.close();
  expect(await figuresOf(watching)).toBe("Unfinished");
  await button(watching, "Continue").click();
  await expectStored(watching, ["Hello. And the rest."]);
});

test("a chat that is deleted while another tab replies to it stays deleted, until either tab undoes that", async () => {
  const [first, second] = await twoTabs();
  await messageBox(first).fill("A draft");
  await actOn(second, "Hi", "Delete");
  await first.getByText("“Hi” was deleted elsewhere.").waitFor();
  expect((await callsOf(first)).abortedReplies).toBe(1);
  // Saves run in order, so by the time that this one is stored the reply's last save has run.
  await setScript(first, { answer: "Other.", holdsReply: false });
  await converse(first, "Another");
  await expectStored(first, ["Other."]);
  for (const page of [first, second]) await expectTitles(page, ["Another"]);

  await button(first, "Undo").click();
  await expectStored(first, ["Hello. First.", "Other."]);
  await expectTitles(second, ["Another", "Hi"]);
  expect(await button(second, "Undo").count()).toBe(0);
  await button(first, "Hi").click();
  expect(await messageBox(first).inputValue()).toBe("A draft");

  // A second deletion has one Undo, which brings back the later turn too.
  await converse(first, "Later");
  await expectStored(first, ["Hello. First. Other.", "Other."]);
  await button(second, "Hi").click();
  await expectTexts(second, ".reply", ["Hello.", "First.", "Other."]);
  await actOn(second, "Hi", "Delete");
  await expectStored(first, ["Other."]);
  await button(second, "Undo").click();
  await expectTitles(first, ["Hi", "Another"]);
  await button(first, "Undo").click();
  await expectTexts(first, ".reply", ["Hello.", "First.", "Other."]);
  await expectStored(first, ["Hello. First. Other.", "Other."]);
});

/** Serves the page of a commit from a folder of that name. */
async function buildRelease(commit) {
  const source = mkdtempSync(join(tmpdir(), "shaderlm-release-"));
  onTestFinished(() => rmSync(source, { recursive: true }));
  const archive = execFileSync("git", ["archive", commit, "demo", "src", "package.json", "tsconfig.json"], {
    cwd: ROOT,
    maxBuffer: Infinity,
  });
  execFileSync("tar", ["-x"], { cwd: source, input: archive });
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  await build({
    configFile: join(source, "demo/testing/vite.config.ts"),
    build: { outDir: join(site.folder, commit) },
  });
}

test.skipIf(!hasRelease)("a tab of the release that wrote format 1 goes on beside a new one", async () => {
  await buildRelease(FORMAT_1_RELEASE);
  const current = await site.visit();
  const older = await openTab(current.context(), `${site.url}${FORMAT_1_RELEASE}/`);
  await loadModel(older);
  await converse(older, "Hi");
  await setScript(older, { answer: "Older.", holdsReply: true });
  await send(older, "More");
  await button(current, "Hi").click();
  await expectTexts(current, ".reply", ["Hello.", "Older."]);

  // The record takes format 2 under the older tab's reply, which is then saved beside it.
  await loadModel(current);
  await setScript(current, { answer: "Newer." });
  await button(current.locator("article").last(), "Regenerate").click();
  await expectTexts(current, ".reply", ["Hello.", "Newer."]);
  await setScript(older, { holdsReply: false });
  await older.locator("article:last-child .figures").waitFor();
  await converse(older, "Still here");
  await expectStored(current, ["Hello. Older. Newer.", "Hello. Older. Older."]);
  await expectTitles(current, ["Hi", "Hi"]);
  expect(await older.getByRole("alert").count()).toBe(0);
  await eventually(async () =>
    expect((await useDatabase(current)).map(({ version }) => version).sort()).toEqual([1, 2]),
  );
});

test("a tab of a release from before pictures loses none", { tags: "large", skip: !hasRelease }, async () => {
  await buildRelease(RELEASE_BEFORE_PICTURES);
  const current = await site.chat(SEEING);
  const older = await openTab(current.context(), `${site.url}${RELEASE_BEFORE_PICTURES}/`);
  await loadModel(older);
  await attach(current, ROCKET);
  await converse(current, "Look");
  await attach(current, CAT);

  await button(older, "Look").click();
  await setScript(older, { answer: "Older." });
  await editQuestion(older.locator("article"), "Look again");
  await expectStored(current, ["Hello. Older."]);
  await button(current, "Next question").click();
  await expectTexts(current, ".question", ["Look again"]);
  await expectPictures(current, "article", [ROCKET]);
  await expectPictures(current, ".dock", [CAT]);
});
