/** Versions, replies that run at once, Continue, titles and drafts, against a scripted engine. */

import { beforeAll, expect, test } from "vitest";
import { chatOf, expectStored, visitWith } from "../../demo/testing/database.ts";
import {
  actOn,
  button,
  callsOf,
  changeSettings,
  converse,
  editQuestion,
  eventually,
  expectAccessible,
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
  waitFor,
} from "../../demo/testing/site.ts";

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

const lastRequest = async (page) => (await callsOf(page)).requests.at(-1);
const lastContents = async (page) => (await lastRequest(page)).messages.map(({ content }) => content);

test("an edit and a regeneration keep every version, through a reload during the reply", async () => {
  const exchanges = Object.fromEntries([1, 2, 3, 4, 5, 6, 7].map((n) => [`Question ${n}`, `Answer ${n}.`]));
  const answers = Object.values(exchanges);
  const page = await visitWith(site, [chatOf("Seven", exchanges)]);
  await button(page, "Seven").click();
  await loadModel(page);
  async function reloadDuring(answer, action) {
    await setScript(page, { answer, holdsReply: true });
    await action();
    await page.locator(".reply", { hasText: answer }).waitFor();
    answers.push(answer);
    await expectStored(page, [answers.join(" ")]);
    await page.reload();
    await messageBox(page).waitFor();
  }

  await reloadDuring("Edited.", () => editQuestion(page.locator("article").first(), "Other"));
  await expectTexts(page, ".question, .reply, .versions, .figures", [
    "Other",
    "2/2",
    "Edited.",
    "Unfinished",
  ]);
  const arrow = button(page, "Previous question");
  const { y } = await arrow.boundingBox();
  await arrow.click();
  await expectTexts(page, ".reply", answers.slice(0, 7));
  await button(page, "Go to the end").waitFor();
  expect((await arrow.boundingBox()).y).toBeCloseTo(y, 0);

  await reloadDuring("Again.", () => button(page, "Regenerate").nth(1).click());
  await expectTexts(page, ".reply, .versions", ["1/2", "Answer 1.", "Again.", "2/2"]);
  await expectAccessible(page);
  await converse(page, "Go on");
  expect(await lastContents(page)).toEqual(["Question 1", "Answer 1.", "Question 2", "Again.", "Go on"]);
  await button(page, "Previous answer").click();
  await expectTexts(page, ".reply", answers.slice(0, 7));
  await page.reload();
  await expectTexts(page, ".reply", answers.slice(0, 7));
  await button(page, "Next answer").click();
  await expectTexts(page, ".reply", ["Answer 1.", "Again.", "Hello."]);
});

test("chats reply at once, and Stop and Delete end only their own", async () => {
  const page = await site.chat({ holdsReply: true });
  for (const question of ["One", "Two", "Three"]) {
    await button(page, "New chat").click();
    await setScript(page, { answer: `${question}.` });
    await send(page, question);
    await expectTexts(page, ".reply", [`${question}.`]);
  }
  expect(await page.getByRole("img", { name: "Replying" }).count()).toBe(3);
  await expectAccessible(page);
  await button(page, "Stop").click();
  expect(await figuresOf(page)).toBe("Stopped");
  await actOn(page, "Two", "Delete");
  await button(page, "One").click();
  await button(page, "Stop").waitFor();
  expect((await callsOf(page)).abortedReplies).toBe(2);
  await setScript(page, { holdsReply: false });
  expect(await figuresOf(page)).toMatch(/^100 tokens/);
  await expectStored(page, ["One.", "Three."]);
});

test("regenerating an earlier answer stops the reply that it hides", async () => {
  const page = await site.chat();
  await converse(page, "One");
  await setScript(page, { holdsReply: true });
  await send(page, "Two");
  await button(page, "Regenerate").click();
  await expectTexts(page, ".question", ["One"]);
  expect((await callsOf(page)).abortedReplies).toBe(1);
});

test.for(["", "{oops"])(
  "JSON is continued under the schema that it began with, not under %j",
  async (typed) => {
    const page = await site.chat({ answer: '{"a":', finishReason: "length" });
    await changeSettings(page, { "JSON schema": '{"type": "object"}' });
    await converse(page, "Hi");
    await changeSettings(page, { "JSON schema": typed });
    await setScript(page, { answer: " 1}", finishReason: "stop" });
    await button(page, "Continue").click();
    await waitFor(page, page.locator(".reply", { hasText: "1}" }));
    await expectTexts(page, ".reply pre", ['{"a": 1}\n']);
    expect((await lastRequest(page)).response_format.json_schema.schema).toEqual({ type: "object" });
  },
);

test("a double click on Send sends, and does not stop the reply", async () => {
  const page = await site.chat({ holdsReply: true });
  await messageBox(page).fill("Hi");
  await button(page, "Send").dblclick({ delay: 30 });
  await expectTexts(page, ".reply", ["Hello."]);
  expect(await callsOf(page)).toMatchObject({ requests: [{}], abortedReplies: 0 });
});

test("Continue adds to an answer that was cut, stopped or failed, as it began", async () => {
  const page = await site.chat({
    capabilities: ["chat", "completions", "reasoning"],
    reasoning: "Let me ",
    answer: "",
    finishReason: "length",
  });
  await converse(page, "Count");
  await changeSettings(page, { "JSON schema": '{"type": "object"}' });
  async function goOn(script, sent) {
    await setScript(page, { reasoning: "", finishReason: "stop", error: "", holdsReply: false, ...script });
    await button(page, "Continue").click();
    await eventually(async () =>
      expect(await lastRequest(page)).toMatchObject({
        messages: [{ content: "Count" }, { role: "assistant", ...sent }],
        continue_final_message: true,
        chat_template_kwargs: { enable_thinking: true },
      }),
    );
    expect((await lastRequest(page)).response_format).toBeUndefined();
  }
  const reasoning_content = "Let me see.";
  await goOn(
    { reasoning: " see.", answer: "One, ", holdsReply: true },
    { content: "", reasoning_content: "Let me" },
  );
  await page.locator(".reply", { hasText: "One," }).waitFor();
  await button(page, "Stop").click();
  await goOn(
    { answer: " two,\ufffd", error: "Lost.", errorCode: "device-lost" },
    { content: "One,", reasoning_content },
  );
  await goOn({ answer: " three." }, { content: "One, two,", reasoning_content });
  await expectStored(page, ["One, two, three."]);
  await expectTexts(page, ".callout, .continue, .versions", []);
});

test("a failed reply can be tried again in its place", async () => {
  const page = await site.chat({ answer: "One." });
  await converse(page, "First");
  await setScript(page, { answer: "", error: "Lost.", errorCode: "device-lost" });
  const second = await converse(page, "Second");
  await setScript(page, { answer: "Two.", error: "", droppedMessages: 2 });
  await button(second, "Try again").click();
  await second.getByText("did not see the oldest 2 messages").waitFor();
  expect(await lastContents(page)).toEqual(["First", "One.", "Second"]);
  expect((await lastRequest(page)).truncation).toEqual({ type: "retention_ratio", retention_ratio: 0.5 });
  await expectStored(page, ["One. Two."]);
});

test("a question that got only reasoning is sent with the next, but one that was too long is not", async () => {
  const page = await site.chat({ answer: "", error: "Too long.", errorCode: "context-overflow" });
  await converse(page, "A whole book");
  await button(page, "Change the context length").click();
  await eventually(async () =>
    expect(await page.locator(":focus").getAttribute("name")).toBe("contextLength"),
  );
  await button(page, "Close").click();
  await setScript(page, { reasoning: "Hmm", error: "", finishReason: "length" });
  await converse(page, "A riddle");
  await setScript(page, { reasoning: "", answer: "A candle.", finishReason: "stop" });
  await converse(page, "Please continue");
  expect(await lastContents(page)).toEqual(["A riddle\n\nPlease continue"]);
  await converse(page, "Why?");
  expect(await lastContents(page)).toEqual(["A riddle\n\nPlease continue", "A candle.", "Why?"]);
});

test("the model titles a chat once, at low priority, and never over the visitor's title", async () => {
  const page = await site.chat({ title: " **Sky  colours**." });
  await changeSettings(page, { "JSON schema": "{}", "System prompt": "Be rude." });
  await converse(page, "Why is the sky blue?");
  await expectTitles(page, ["Sky colours"]);
  expect(await page.title()).toBe("Sky colours · shaderlm");
  await converse(page, "And at night?");
  const { titleRequests } = await callsOf(page);
  expect(titleRequests).toMatchObject([{ priority: 1 }]);
  expect(JSON.stringify(titleRequests)).toContain("Why is the sky blue?");
  expect(JSON.stringify(titleRequests)).not.toMatch(/rude|response_format/);

  await setScript(page, { title: "The model's", holdsTitle: true });
  for (const question of ["Renamed in time", "Being renamed"]) {
    await button(page, "New chat").click();
    await converse(page, question);
  }
  await rename(page, "Renamed in time", "Mine");
  await actOn(page, "Being renamed", "Rename");
  await page.keyboard.type("Also ");
  await setScript(page, { holdsTitle: false });
  await eventually(async () => expect(await page.title()).toBe("The model's · shaderlm"));
  await page.keyboard.type("mine\n");
  await expectTitles(page, ["Also mine", "Mine", "Sky colours"]);
});

test("each chat keeps its own draft and its open edit, through switches, reloads and Undo", async () => {
  const page = await visitWith(site, [chatOf("One"), chatOf("Two")]);
  await loadModel(page);
  const drafts = { "New chat": "For a new one", One: "For\nthe first", Two: "For the second" };
  for (const [title, draft] of Object.entries(drafts)) {
    await button(page, title).click();
    expect(await messageBox(page).inputValue()).toBe("");
    await messageBox(page).fill(draft);
  }
  await button(page, "Edit question").click();
  await page.keyboard.type(" there");
  await page.reload();
  expect(await page.getByLabel("Edited question").inputValue()).toBe("Hi there");

  await actOn(page, "One", "Delete");
  await button(page, "Undo").click();
  for (const [title, draft] of Object.entries(drafts)) {
    await button(page, title).click();
    expect(await messageBox(page).inputValue()).toBe(draft);
  }
  await button(page, "Send").click();
  await button(page, "Cancel").click();
  await actOn(page, "One", "Delete");
  await expectStored(page, ["Hello. Hello."]);
  await page.reload();
  expect(await messageBox(page).inputValue()).toBe("");
  await expectTexts(page, ".question", ["Hi", "For the second"]);
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(
    "the first",
  );
});

test("a saved chat with no WebGPU can be read, under the first screen's advice", async () => {
  const first = await visitWith(site, [chatOf("Saved")]);
  const page = await openTab(first.context(), site.url, () => {
    // The scripted engine brings its own GPU, and cannot replace this one.
    const { defineProperty } = Object;
    Object.defineProperty = (target, name, how) =>
      name === "gpu" ? target : defineProperty(target, name, how);
    delete Navigator.prototype.gpu;
  });
  await button(page, "Saved").click();
  await expectTexts(page, ".reply", ["Hello."]);
  expect(await page.locator(".dock").textContent()).toMatch(/no WebGPU.*Use a current Chrome/);
  expect(await button(page, "Load model").count()).toBe(0);
});
