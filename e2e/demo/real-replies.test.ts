/**
 * Replies that end early, with the real engine. The model is tiny and random, so a reply is noise, but the same
 * noise each time. Each load compiles shaders on the CPU.
 */

import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { trimCutText } from "../../demo/chats/chat.ts";
import { useDatabase } from "../../demo/testing/database.ts";
import {
  button,
  changeSettings,
  choosePortableKernels,
  converse,
  eventually,
  figuresOf,
  loadModel,
  send,
  startSite,
} from "../../demo/testing/site.ts";
import { changedCopy } from "../support/copies.ts";
import { startHub } from "../support/stand-in-hub.ts";

const FOLDER = join(import.meta.dirname, "../fixtures/mistral");

let site;
beforeAll(async () => {
  site = await startSite("real");
  return site.close;
});

/** The fixture with a template that can open the reasoning, and its padding token as the mark that closes it. */
function reasoningModel() {
  const template = `{% for message in messages %}<|start|>{{ message.role + "\\n" }}
{%- if message.reasoning_content and loop.last %}<think>{{ message.reasoning_content }}</think>{% endif %}
{{- message.content }}<|end|>{% endfor %}
{%- if add_generation_prompt %}<|start|>{{ "assistant\\n" }}{% if enable_thinking %}<think>{% endif %}{% endif %}`;
  return changedCopy(FOLDER, {
    "tokenizer_config.json": ({ pad_token, ...config }) => ({ ...config, chat_template: template }),
    "tokenizer.json": ({ added_tokens: [padding, ...others], ...tokenizer }) => ({
      ...tokenizer,
      added_tokens: [{ ...padding, content: "</think>", special: false }, ...others],
    }),
  });
}

async function openModel(folder, settings) {
  const hub = await startHub({ "tiny/model": folder });
  onTestFinished(hub.close);
  const page = await site.visit(`?hub=${hub.url}&model=tiny/model`);
  await changeSettings(page, settings);
  await choosePortableKernels(page);
  await loadModel(page);
  return page;
}

/** The last message of the open chat as it is stored, once that has this ending. */
const storedAnswer = (page, ending) =>
  eventually(async () => {
    const chats = await useDatabase(page);
    const answer = chats.find(({ id }) => page.url().endsWith(id)).messages.at(-1);
    expect(answer.ending).toBe(ending);
    return answer;
  });

/** A fast GPU would finish before anything from outside the page arrived. */
const atFirstText = (page, action) =>
  page.evaluate((action) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector("[aria-busy=true] .reply")?.textContent) return;
      observer.disconnect();
      if (action === "stop") document.querySelector("[aria-label=Stop]").click();
      else window.crashGpu();
    });
    observer.observe(document.body, { childList: true, characterData: true, subtree: true });
  }, action);

async function expectContinues(page, before) {
  await changeSettings(page, { "Token limit": "6" });
  await button(page, "Continue").click();
  await page.locator("article:last-child .figures", { hasText: "6\u00a0tokens" }).waitFor();
  const after = await storedAnswer(page, "length");
  expect([after.id, after.fault]).toEqual([before.id, undefined]);
  expect(after.text.startsWith(trimCutText(before.text))).toBe(true);
  expect(after.text.length).toBeGreaterThan(trimCutText(before.text).length);
}

test("a stop, a full context and reasoning that was cut each leave a chat that goes on", {
  tags: "large",
}, async () => {
  const page = await openModel(reasoningModel(), { Temperature: "0" });
  await atFirstText(page, "stop");
  expect(await figuresOf(await send(page, "Why?"))).toBe("Stopped");
  await expectContinues(page, await storedAnswer(page, "stopped"));

  // Each character is a token, of 512.
  await changeSettings(page, { "Token limit": "" });
  const full = await converse(page, "x".repeat(485));
  expect(await figuresOf(full)).toMatch(/^Cut: the context is full · .* context 512 of 512$/);
  expect(await full.locator(".dropped").textContent()).toContain("oldest 2 messages");
  await button(full, "Continue").click();
  await full.locator(".callout", { hasText: "context" }).waitFor();
  expect(await full.locator(".reply").textContent()).not.toBe("");

  await button(page, "New chat").click();
  // At this temperature the seed all but decides the tokens. This one closes the reasoning after 12.
  await changeSettings(page, { Temperature: "100", Seed: "5", "Token limit": "2" });
  await button(page, "Reason").click();
  await converse(page, "A riddle");
  const cut = await storedAnswer(page, "length");
  expect(cut).toMatchObject({ text: "", reasoning: expect.stringMatching(/./s) });
  await converse(page, "Go on");
  const promptTokens = ({ figures }) => figures.contextTokens - figures.replyTokens;
  const again = await storedAnswer(page, "length");
  expect(promptTokens(again)).toBe(promptTokens(cut) + "\n\nGo on".length);

  // Two unanswered questions that do not fit together: the earlier ones give way.
  await changeSettings(page, { "Token limit": "2" });
  const crowded = await converse(page, "y".repeat(475));
  expect(await crowded.locator(".dropped").textContent()).toContain("oldest 1 message");

  await button(page, "New chat").click();
  await converse(page, "A riddle");
  await storedAnswer(page, "length");
  await changeSettings(page, { "Token limit": "40" });
  await button(page, "Continue").click();
  await page.locator(".reply", { hasText: /./ }).waitFor();
  await page.getByText("Reasoning", { exact: true }).click();
  await page.locator(".figures").waitFor();
  expect((await page.locator(".reasoning .markdown").textContent()).length).toBeGreaterThan(
    cut.reasoning.length,
  );
  expect(await page.locator("article").textContent()).not.toContain("think>");
});

test("a reply that loses its GPU keeps its text, says what to do, and goes on", {
  tags: "large",
}, async () => {
  const page = await openModel(FOLDER, { Temperature: "0" });
  const devTools = await page.context().browser().newBrowserCDPSession();
  await page.exposeFunction("crashGpu", () => devTools.send("Browser.crashGpuProcess"));
  await atFirstText(page, "crash");
  const turn = await converse(page, "Why?");
  const failed = await storedAnswer(page, "failed");
  expect(failed).toMatchObject({ fault: { code: "device-lost" }, text: expect.stringMatching(/./s) });
  expect(await turn.locator(".callout p").first().textContent()).toMatch(/GPU.*again/);
  await expectContinues(page, failed);
});
