/** The list of chats: renaming, searching, dates, deleting and Back, by mouse, keyboard and touch. */

import { beforeAll, describe, expect, test } from "vitest";
import { chatOf, expectStored, useDatabase, visitWith } from "../../demo/testing/database.ts";
import {
  actOn,
  button,
  callsOf,
  converse,
  eventually,
  expectAccessible,
  expectTexts,
  expectTitles,
  focusOf,
  loadModel,
  messageBox,
  PHONE,
  rename,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

const DAY_MS = 86_400_000;
const threeChats = () =>
  ["One", "Two", "Three"].map((title, index) =>
    chatOf(title, { Hi: `${title}.` }, Date.now() - 1000 * index),
  );
const search = (page, query) => page.getByRole("searchbox").fill(query);

let site;

describe("on a desktop", () => {
  beforeAll(async () => {
    site = await startSite("scripted");
    return site.close;
  });

  test("a chat is renamed by Enter or by leaving the field, and not by Escape or an empty field", async () => {
    const page = await visitWith(site, threeChats());
    await rename(page, "Two", "  <b>Second</b>  ");
    await rename(page, "One", " ");
    await actOn(page, "One", "Rename");
    await expectAccessible(page);
    await page.keyboard.type("Never");
    await page.keyboard.press("Escape");
    await actOn(page, "Three", "Rename");
    await page.keyboard.type("Third");
    await page.getByRole("searchbox").click();
    await eventually(async () => expect(JSON.stringify(await useDatabase(page))).toContain("Third"));
    await page.reload();
    await expectTitles(page, ["One", "<b>Second</b>", "Third"]);
  });

  test("a thousand chats are grouped by date, and found by any word of any version", async () => {
    const now = Date.now();
    const chats = Array.from({ length: 1000 }, (_, n) =>
      chatOf(`Chat ${n}`, { [`Question ${n}`]: "Some words. ".repeat(50) }, now - n * DAY_MS),
    );
    const long = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`Step ${n}`, "Done."]));
    chats[999] = chatOf("Dessert", { ...long, "Step 9": "Burn the Crème Brûlée (gently)." }, 1);
    const page = await visitWith(site, chats);
    expect((await page.locator(".chat-list h2").allTextContents()).slice(0, 5)).toEqual([
      "Today",
      "Yesterday",
      "Previous 7 days",
      "Previous 30 days",
      new Date(now - 31 * DAY_MS).toLocaleDateString("en", { month: "long", year: "numeric" }),
    ]);
    await page.locator(".chat-title").nth(49).focus();
    await button(page, "Chat 99").waitFor();

    await search(page, "chat 987");
    await expectTitles(page, ["Chat 987"]);
    await search(page, "words");
    await page.getByText("999 chats found").waitFor();
    await search(page, ".*");
    await page.getByText("No chat found").waitFor();

    // The match is in a version that is not shown.
    await search(page, "dessert");
    await button(page, "Dessert").click();
    await loadModel(page);
    await button(page, "Regenerate").first().click();
    await expectTexts(page, ".reply", ["Hello."]);
    await search(page, "creme (gently dessert");
    await expectTexts(page, ".excerpt mark", ["Crème"]);
    await expectAccessible(page);
    await page.locator(".chat-title").click();
    const inView = (element) => {
      const { top, bottom } = element.getBoundingClientRect();
      return top > 0 && bottom < innerHeight;
    };
    await eventually(async () => expect(await page.locator(".reply").nth(9).evaluate(inView)).toBe(true));
  });

  test("an Arabic title reads from the right, and is cut at its end", async () => {
    const page = await visitWith(site, [chatOf("ما هي أفضل طريقة لتعلم البرمجة من البداية حتى الاحتراف؟")]);
    const look = (title) => [getComputedStyle(title).direction, title.scrollWidth > title.clientWidth];
    expect(await page.locator(".chat-title .clipped").evaluate(look)).toEqual(["rtl", true]);
  });

  test("a double click on Delete deletes one chat, and neither undoes that nor opens another", async () => {
    const page = await visitWith(site, threeChats());
    await button(page, "Actions for “One”").click();
    await button(page, "Delete").dblclick({ delay: 30 });
    await expectStored(page, ["Three.", "Two."]);
    expect([await focusOf(page), new URL(page.url()).hash]).toEqual(["Undo", ""]);
    await button(page, "Undo").dblclick({ delay: 30 });
    await expectStored(page, ["One.", "Three.", "Two."]);
    await expectTexts(page, ".chat-actions, .reply", []);
  });

  test("the search keeps the focus when a load ends, and gets it from a result that is renamed away", async () => {
    const page = await visitWith(site, [chatOf("Letter")]);
    await setScript(page, { holdsLoad: true });
    await button(page, "Load model").click();
    await button(page, "New chat").click();
    await search(page, "let");
    await setScript(page, { holdsLoad: false });
    await messageBox(page).waitFor();
    expect(await focusOf(page)).toBe("Search chats");
    await rename(page, "Letter", "Note");
    await expectTitles(page, []);
    await eventually(async () => expect(await focusOf(page)).toBe("Search chats"));
  });

  test("Back and Forward go through the chats that were opened", async () => {
    const page = await visitWith(site, threeChats());
    await loadModel(page);
    for (const title of ["One", "Two", "Two", "New chat"]) await button(page, title).click();
    await converse(page, "Fresh");
    for (const [move, answers] of [
      ["goBack", ["Two."]],
      ["goBack", ["One."]],
      ["goBack", []],
      ["goForward", ["One."]],
      ["goForward", ["Two."]],
      ["goForward", ["Hello."]],
    ]) {
      await page[move]();
      await expectTexts(page, ".reply", answers);
    }
    await actOn(page, "Two", "Delete");
    await page.goBack();
    await page.getByText("is ready.").first().waitFor();
    expect(page.url()).toBe(site.url);
  });

  test("the keyboard alone does it all, and the focus stays near", async () => {
    const page = await visitWith(site, threeChats());
    const expectFocus = (name) => eventually(async () => expect(await focusOf(page)).toMatch(name));
    /** Presses a key until a control has the focus, at most `most` times, and then presses that control. */
    async function reach(name, key, most) {
      for (let presses = 0; presses < most && (await focusOf(page)) !== name; presses++) {
        await page.keyboard.press(key);
      }
      expect(await focusOf(page)).toBe(name);
      await page.keyboard.press("Enter");
    }
    await reach("Skip the list of chats", "Tab", 1);
    await reach("Load model", "Tab", 10);
    await expectFocus("Message");
    await setScript(page, { finishReason: "length" });
    await page.keyboard.type("Hi\n");
    await button(page, "Continue").waitFor();
    await setScript(page, { finishReason: "stop" });
    await reach("Continue", "Shift+Tab", 1);
    await expectTexts(page, ".reply", ["Hello.Hello."]);
    await reach("Regenerate", "Shift+Tab", 1);
    await expectTexts(page, ".reply, .versions", ["Hello.", "2/2"]);
    await expectFocus("Message");
    await reach("Previous answer", "Shift+Tab", 4);
    await expectTexts(page, ".reply, .versions", ["Hello.Hello.", "1/2"]);
    await reach("Edit question", "Shift+Tab", 1);
    await page.keyboard.press("Escape");
    await reach("Edit question", "Tab", 0);
    await page.keyboard.type(" there\n");
    await expectTexts(page, ".question", ["Hi there"]);
    await expectFocus("Message");

    await reach("Search chats", "Shift+Tab", 22);
    await page.keyboard.type("two");
    await page.keyboard.press("ArrowDown");
    await reach("Actions for “Two”", "Tab", 1);
    await reach("Rename", "Tab", 1);
    await page.keyboard.type("Two again\n");
    await reach("Two again", "Tab", 0);
    await expectTexts(page, ".reply", ["Two."]);
    await reach("Actions for “Two again”", "Shift+Tab", 12);
    await reach("Delete", "Tab", 3);
    await expectTitles(page, []);
    await reach("Undo", "Tab", 0);
    await expectFocus("Two again");
    await expectTexts(page, ".reply", ["Two."]);
  });
});

describe("on a phone", () => {
  beforeAll(async () => {
    site = await startSite("scripted", PHONE);
    return site.close;
  });

  /** Playwright's `tap` would wait for what is under the finger to be the element. A finger does not. */
  async function tapAt(locator, { fromRight, times = 1 } = {}) {
    const { x, y, width, height } = await locator.boundingBox();
    for (let tap = 0; tap < times; tap++) {
      await locator.page().touchscreen.tap(x + width - (fromRight ?? width / 2), y + height / 2);
    }
  }

  test("a tap anywhere on a title opens its chat", async () => {
    const titles = ["First", "Second", "Third"].map((word) => `${word} ${"long title ".repeat(6)}`.trim());
    const page = await visitWith(
      site,
      titles.map((title) => chatOf(title, { Hi: title })),
    );
    page.on("download", () => expect.unreachable());
    for (const [index, title] of titles.entries()) {
      await button(page, "Chats").tap();
      await tapAt(button(page, title), { fromRight: [2, 25, 60][index] });
      await expectTexts(page, ".reply", [title]);
      expect(await page.getByRole("navigation").isVisible()).toBe(false);
    }
    await expectStored(page, titles);
  });

  test("a chat is renamed, found, deleted and brought back inside the drawer", async () => {
    const page = await visitWith(site, threeChats());
    await button(page, "Chats").tap();
    await button(page, "Actions for “Two”").tap();
    await expectAccessible(page);
    await button(page, "Rename").tap();
    await page.keyboard.type("Second\n");
    await button(page, "Actions for “One”").tap();
    await tapAt(button(page, "Delete"), { times: 2 });
    await expectStored(page, ["Three.", "Two."]);
    await expectAccessible(page);
    await button(page, "Undo").tap();
    await expectTitles(page, ["One", "Second", "Three"]);
    await page.getByRole("searchbox").tap();
    await page.keyboard.type("sec");
    await button(page, "Second").tap();
    await expectTexts(page, ".reply", ["Two."]);
  });

  test("a tap beside the drawer closes it, and presses nothing under it", async () => {
    const page = await site.chat();
    await messageBox(page).fill("Not yet");
    await button(page, "Chats").tap();
    await tapAt(button(page, "Send"));
    await page.getByRole("navigation").waitFor({ state: "hidden" });
    expect(await messageBox(page).inputValue()).toBe("Not yet");
  });

  test("a double tap on Send sends, versions step by taps, and nothing opens the keyboard or overflows", async () => {
    const page = await site.chat({ holdsReply: true, finishReason: "length" });
    await messageBox(page).tap();
    await page.keyboard.type("Two\nlines");
    await tapAt(button(page, "Send"), { times: 2 });
    await expectTexts(page, ".question, .reply", ["Two\nlines", "Hello."]);
    expect((await callsOf(page)).abortedReplies).toBe(0);
    await setScript(page, { answer: "Again.", holdsReply: false });
    await button(page, "Regenerate").tap();
    await expectTexts(page, ".reply, .versions", ["Again.", "2/2"]);
    expect(await focusOf(page)).not.toBe("Message");
    await button(page, "Previous answer").tap();
    await expectTexts(page, ".reply, .versions", ["Hello.", "1/2"]);
    await expectAccessible(page);
    expect(await page.locator(".scroller").evaluate((box) => box.scrollWidth > box.clientWidth)).toBe(false);
  });
});
