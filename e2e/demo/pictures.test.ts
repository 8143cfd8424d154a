/** Pictures in the chat page: attaching, showing and sending them. The engine is scripted. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { expectStored } from "../../demo/testing/database.ts";
import {
  attach,
  CAMERA,
  CAT,
  drawn,
  expectPictures,
  expectStoredPictures,
  fileOf,
  idOf,
  lastContents,
  ROCKET,
  SEEING,
  transfer,
} from "../../demo/testing/pictures.ts";
import {
  actOn,
  button,
  callsOf,
  changeSettings,
  converse,
  downloaded,
  expectAccessible,
  expectTexts,
  expectTitles,
  focusOf,
  loadModel,
  messageBox,
  openTab,
  PHONE,
  pickFiles,
  send,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

const LARGE = { tags: "large" };
const UNSEEN = "[A picture that you cannot see]";

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

async function switchModel(page, name, script) {
  await setScript(page, script);
  await page.getByRole("button", { name: /^Change model/ }).click();
  await page.getByRole("radio", { name }).check();
  await loadModel(page);
}

test("pictures that are picked, pasted and dropped are sent unchanged, stored, exported and freed", async () => {
  const page = await site.chat(SEEING);
  await attach(page, ROCKET);
  expect(await transfer(messageBox(page), "paste", [CAT])).toBe(true);
  expect(await transfer(page.locator(".top-bar"), "drop", [CAMERA, ROCKET])).toBe(true);
  await expectPictures(page, ".dock", [ROCKET, CAT, CAMERA]);
  await button(page, "Remove chelsea.png").click();
  expect(await focusOf(page)).toBe("Message");
  await converse(page, "Compare");
  await expectPictures(page, ".dock", []);
  await converse(page, "And?");
  expect(await lastContents(page)).toEqual([[idOf(ROCKET), idOf(CAMERA), "Compare"], "Hello.", "And?"]);

  await expectStored(page, ["Hello. Hello."]);
  await page.reload();
  await expectPictures(page, "article", [ROCKET, CAMERA]);
  await expectStoredPictures(page, [ROCKET, CAMERA]);
  const exported = await downloaded(page, () => button(page, "Export all").click());
  await actOn(page, "Compare", "Delete");
  await expectStoredPictures(page, []);

  await site.visit();
  await pickFiles(page, "Import", fileOf("chats.json", exported));
  await button(page, "Compare").click();
  await expectPictures(page, "article", [ROCKET, CAMERA]);
});

test("a model that cannot see is offered no pictures, and goes on with a chat that has some", async () => {
  const page = await site.chat(SEEING);
  await attach(page, ROCKET);
  await converse(page, "What is it?");
  await attach(page, CAT);
  await switchModel(page, /^Qwen3 1.7B/, { capabilities: ["chat", "completions"] });
  await page.getByText("Qwen3 1.7B cannot see pictures, and gets only the text.").waitFor();
  expect(await button(page, "Attach pictures").count()).toBe(0);
  expect(await transfer(messageBox(page), "drop", [CAMERA])).toBe(true);
  await page.getByText("Nothing was attached. Qwen3 1.7B cannot see pictures.").waitFor();
  await converse(page, "And this?");
  expect(await lastContents(page)).toEqual([`${UNSEEN}\nWhat is it?`, "Hello.", `${UNSEEN}\nAnd this?`]);
  await expectTexts(page, ".unseen", ["The model did not see 2 pictures of this chat."]);

  await switchModel(page, /^SmolVLM/, SEEING);
  await button(page.locator("article").last(), "Regenerate").click();
  await expectTexts(page, ".unseen, .blind, .versions", ["2/2"]);
  await page.locator("article:last-child .figures").waitFor();
  expect(await lastContents(page)).toEqual([
    [idOf(ROCKET), "What is it?"],
    "Hello.",
    [idOf(CAT), "And this?"],
  ]);
});

test("each version of a question has its own pictures, and an edit outlasts a reload", LARGE, async () => {
  const context = (await site.visit()).context();
  const page = await openTab(context, site.url, `window.script = ${JSON.stringify(SEEING)}`);
  await loadModel(page);
  await attach(page, ROCKET, CAT);
  await expectAccessible(page);
  const turn = await converse(page, "Compare");
  await button(turn, "Edit question").click();
  await button(turn, "Remove rocket.jpg").click();
  await button(turn, "Cancel").click();
  await button(turn, "Edit question").click();
  await expectPictures(page, ".editor", [ROCKET, CAT]);
  await button(turn, "Remove chelsea.png").click();
  await transfer(turn.getByLabel("Edited question"), "drop", [CAMERA]);
  await expectPictures(page, ".editor", [ROCKET, CAMERA]);
  await expectAccessible(page);

  await page.reload();
  await expectPictures(page, ".editor", [ROCKET, CAMERA]);
  await button(turn, "Send again").click();
  await turn.locator(".figures").waitFor();
  expect(await lastContents(page)).toEqual([[idOf(ROCKET), idOf(CAMERA), "Compare"]]);
  await button(page, "Previous question").click();
  await expectPictures(page, "article", [ROCKET, CAT]);

  await button(page, "chelsea.png").click();
  await page.getByRole("dialog", { name: "chelsea.png" }).getByRole("img").waitFor();
  await expectAccessible(page);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await page.locator(":focus").getAttribute("title")).toBe("chelsea.png");
});

test("a picture alone is a question, is titled by its answer, and is found by its name", LARGE, async () => {
  const page = await site.chat({ ...SEEING, answer: "A launch.", title: "Lift-off", holdsTitle: true });
  await attach(page, ROCKET);
  await converse(page, "");
  expect(await lastContents(page)).toEqual([[idOf(ROCKET)]]);
  await expectTitles(page, ["rocket.jpg"]);
  await setScript(page, { holdsTitle: false });
  await expectTitles(page, ["Lift-off"]);
  expect((await callsOf(page)).titleRequests[0].messages[0].content).toMatch(/^A launch\.\n\nDo not/);
  await page.getByRole("searchbox").fill("Rocket");
  await expectTexts(page, ".excerpt mark", ["rocket"]);

  await button(page, "New chat").click();
  await attach(page, CAT);
  await button(page, "Describe what you see").click();
  await page.locator(".figures").waitFor();
  expect(await lastContents(page)).toEqual([[idOf(CAT), "Describe what you see"]]);
});

test("the clipboard's picture is attached, and a document's text is pasted as text", LARGE, async () => {
  const page = await site.chat(SEEING);
  const texts = { "text/plain": "A cell", "text/html": "<td>A cell" };
  expect(await transfer(messageBox(page), "paste", [CAT], texts)).toBe(false);
  await page.evaluate((base64) => {
    const blob = new Blob([Uint8Array.fromBase64(base64)], { type: "image/png" });
    return navigator.clipboard.write([new ClipboardItem({ "image/png": blob })]);
  }, CAMERA.buffer.toString("base64"));
  await messageBox(page).press("ControlOrMeta+v");
  await expectPictures(page, ".dock", [{ name: "image.png" }]);
});

test("a picture that is dropped on the list of models is not taken for a model", LARGE, async () => {
  const page = await site.visit();
  await transfer(page.locator(".picker"), "drop", [ROCKET]);
  await page.getByText("To ask about a picture, load a model").waitFor();
  await page.getByRole("radio", { name: /^SmolLM2/, checked: true }).waitFor();
});

test("every format is attached, and any other file is refused with its reason", LARGE, async () => {
  const page = await site.chat(SEEING);
  const formats = ["jpg", "png", "webp", "gif", "avif"].map((ending) =>
    fileOf(
      `${ending}.txt`,
      readFileSync(join(import.meta.dirname, `../images/files/fixtures/plain.${ending}`)),
    ),
  );
  const widest = await drawn(page, "widest.png", [32_768, 1]);
  await attach(page, ...formats, widest);
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>';
  const refusals = [
    [fileOf("drawing.png", svg, "image/png"), "drawing.png is not a JPEG, PNG, WebP, GIF or AVIF picture."],
    [fileOf("empty.jpg", ""), "empty.jpg is not a JPEG"],
    [fileOf("cut.png", CAT.buffer.subarray(0, 9000)), "cut.png is damaged"],
    [await drawn(page, "wide.png", [32_769, 1]), "wide.png is 32,769 by 1 pixels."],
    [await drawn(page, "vast.png", [8193, 8192]), "vast.png is 8,193 by 8,192 pixels."],
  ];
  for (const [file, words] of refusals) {
    await pickFiles(page, "Attach pictures", file);
    await page.locator(".notice", { hasText: words }).waitFor();
  }
  await messageBox(page).evaluate((box) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.of(255, 216, 255), new Uint8Array(2 ** 26)], "heavy.jpg"));
    box.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer }));
  });
  await page.getByText("heavy.jpg is over 64 MiB.").waitFor();
  await expectPictures(page, ".dock", [...formats, widest]);
});

/** One picture past `most` is refused. In the next message, it takes the place of the oldest. */
async function expectLimit(page, most, refusal) {
  const files = await Promise.all(
    Array.from({ length: most + 1 }, (_, n) => drawn(page, `${n}.png`, [n + 1, 1])),
  );
  await pickFiles(page, "Attach pictures", files);
  await page.getByText(refusal).waitFor();
  await converse(page, "Many");
  await attach(page, files[most]);
  await converse(page, "More");
  const [first, , second] = await lastContents(page);
  expect([...first, ...second]).toEqual([
    ...files.slice(1, most).map(idOf),
    `${UNSEEN}\nMany`,
    idOf(files[most]),
    "More",
  ]);
  await expectTexts(page, ".unseen", ["The model did not see 1 picture of this chat."]);
}

test("a message takes 64 pictures, and a request the newest 64 of its chat", LARGE, async () => {
  await expectLimit(await site.chat(SEEING), 64, "64.png is one too many");
});

test("a message takes 512 MiB of pictures, and a request the newest within that", LARGE, async () => {
  const page = await site.chat(SEEING);
  await page.evaluate(() => Object.defineProperty(Blob.prototype, "size", { value: 60 * 2 ** 20 }));
  await expectLimit(page, 8, "8.png is too much");
});

test("the encoder's download shows, and each failure is explained and can be got past", LARGE, async () => {
  const failing = { answer: "", error: "No network.", errorCode: "download-failed" };
  const page = await site.chat({ ...SEEING, ...failing, holdsEncoder: true, holdsReply: true });
  await attach(page, ROCKET);
  const turn = await send(page, "What is it?");
  await turn.getByText("90 MB of 180 MB").waitFor();
  expect(await turn.getByRole("progressbar").getAttribute("value")).toBe("0.5");
  await expectAccessible(page);
  await setScript(page, { holdsEncoder: false, holdsReply: false });
  await turn.getByText("The part of this model that sees pictures could not be downloaded.").waitFor();

  await setScript(page, { error: "Too long.", errorCode: "context-overflow", holdsReply: true });
  await button(turn, "Try again").click();
  await turn.getByText("Looking at the picture…").waitFor();
  await setScript(page, { holdsReply: false });
  await button(turn, "Change the picture detail").click();
  await page.getByLabel("Picture detail").selectOption("low");
  await page.keyboard.press("Escape");

  await setScript(page, { refusedBytes: ROCKET.buffer.length });
  await button(turn, "Try again").click();
  await turn.getByText("The model could not open the picture rocket.jpg.").waitFor();
  const { requests } = await callsOf(page);
  expect(requests.map(({ messages }) => messages[0].content[0].image_url.detail)).toEqual([
    "auto",
    "auto",
    "low",
  ]);

  await setScript(page, { error: undefined, answer: "Hello." });
  await converse(page, "Never mind");
  expect(await lastContents(page)).toEqual([`${UNSEEN}\nWhat is it?\n\nNever mind`]);
});

test("a refused picture of an earlier question is left out, and no other is", LARGE, async () => {
  const page = await site.chat(SEEING);
  await changeSettings(page, { "System prompt": "Be brief." });
  await attach(page, CAT, ROCKET);
  await converse(page, "Compare");
  await setScript(page, { refusedBytes: ROCKET.buffer.length });
  await attach(page, CAMERA);
  const turn = await converse(page, "And this?");
  expect(await turn.locator(".unseen, .fault").allTextContents()).toEqual([
    "The model did not see 1 picture of this chat.",
  ]);
  expect(await lastContents(page)).toEqual([
    "Be brief.",
    [idOf(CAT), `${UNSEEN}\nCompare`],
    "Hello.",
    [idOf(CAMERA), "And this?"],
  ]);
});

test("the encoder's download does not show in a chat without pictures", LARGE, async () => {
  const page = await site.chat({ ...SEEING, holdsEncoder: true });
  await attach(page, ROCKET);
  await (await send(page, "What is it?")).getByRole("progressbar").waitFor();
  await button(page, "New chat").click();
  const turn = await send(page, "Hi");
  await turn.locator(".pulsing").waitFor();
  expect(await turn.getByRole("progressbar").count()).toBe(0);
});

/** Attaching waits for this lock. Returns a function that releases it. */
async function holdUpAttaching(page) {
  const lock = await page.evaluateHandle(
    () =>
      new Promise((granted) => {
        navigator.locks.request("shaderlm-pictures", () => new Promise((release) => granted({ release })));
      }),
  );
  return () => lock.evaluate(({ release }) => release());
}

test("a suggested question waits for the pictures that are being attached", LARGE, async () => {
  const page = await site.chat(SEEING);
  await attach(page, ROCKET);
  const release = await holdUpAttaching(page);
  await pickFiles(page, "Attach pictures", CAT);
  await page.getByRole("img", { name: "Attaching" }).waitFor();
  expect(await button(page, "Describe what you see").isDisabled()).toBe(true);
  await release();
  await button(page, "Describe what you see").click();
  await expectPictures(page, "article", [ROCKET, CAT]);
});

describe("on a phone", LARGE, () => {
  let phone;
  beforeAll(async () => {
    phone = await startSite("scripted", PHONE);
    return phone.close;
  });

  test("the camera takes a photo, and pictures of any shape stay on the screen", async () => {
    const page = await phone.chat(SEEING);
    const [chooser] = await Promise.all([
      page.waitForEvent("filechooser"),
      button(page, "Take a photo").tap(),
    ]);
    expect(await chooser.element().getAttribute("capture")).toBe("environment");
    await chooser.setFiles(ROCKET);
    const odd = [await drawn(page, "wide.png", [4000, 10]), await drawn(page, "tall.png", [10, 4000])];
    await attach(page, CAT, CAMERA, ...odd);
    const overflow = () =>
      page
        .locator("html, .scroller")
        .evaluateAll((all) => all.map((box) => box.scrollWidth - box.clientWidth));
    expect(await overflow()).toEqual([0, 0]);
    const newest = await button(page, "Remove tall.png").boundingBox();
    expect(newest.x + newest.width).toBeLessThan(PHONE.viewport.width);
    await expectAccessible(page);
    await button(page, "Send").tap();
    await expectPictures(page, "article", [ROCKET, CAT, CAMERA, ...odd]);
    expect(await overflow()).toEqual([0, 0]);
    await expectAccessible(page);
    await button(page, "Edit question").tap();
    expect((await page.locator(".editor").boundingBox()).height).toBeLessThan(PHONE.viewport.height / 2);
  });
});
