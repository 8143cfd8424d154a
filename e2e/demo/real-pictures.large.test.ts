/** Pictures through the chat page as it is built, with the real engine and a stand-in Hub. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { expectStored } from "../../demo/testing/database.ts";
import {
  attach,
  attachmentOf,
  chatWith,
  dataUrlOf,
  expectPictures,
  exportOf,
  fileOf,
  importText,
  ROCKET,
} from "../../demo/testing/pictures.ts";
import {
  button,
  changeSettings,
  converse,
  downloaded,
  figuresOf,
  loadModel,
  messageBox,
  send,
  startSite,
  waitFor,
} from "../../demo/testing/site.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { startHub } from "../support/stand-in-hub.ts";

const FIXTURES = join(import.meta.dirname, "../images/fixtures");
const TINY = "tiny/idefics3";
const SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct";
const [WIDE, TALL] = ["wide.png", "tall.png"].map((name) => fileOf(name, readFileSync(join(FIXTURES, name))));
// Of transformers 5.27 in float32, greedy. Each token leads the next best by 0.12 or more. The other order of
// the pictures, either one alone, or low detail each give another reply.
const TINY_TURN = { question: "What is it?", promptTokens: 120, reply: "b\ufffd~\u0016\ufffd\u0016~\u0016" };
/** A software GPU takes minutes for one tile of the published encoder. */
const PUBLISHED_TIMEOUT_MS = 3_000_000;

let site;
beforeAll(async () => {
  site = await startSite("real", { serviceWorkers: "allow" });
  return site.close;
});

async function loadGreedy(hub, model, tokens) {
  const page = await site.visit(`?hub=${hub.url}&model=${model}`);
  await changeSettings(page, { Temperature: "0", "Token limit": `${tokens}` });
  await page.getByText("Options").click();
  await page.getByLabel("Quantization").selectOption("none");
  await loadModel(page);
  return page;
}

/** As it is stored, since the page shows it as Markdown. */
async function lastReply(page) {
  const { chats } = JSON.parse(await downloaded(page, () => button(page, "Export all").click()));
  return chats[0].messages.at(-1).text;
}

test("a tiny model gives transformers' reply after a failed download of its encoder, and again offline", async () => {
  let isRefusing = false;
  const intercept = (_, response) => isRefusing && response.writeHead(500).end();
  const hub = await startHub({ [TINY]: join(FIXTURES, "idefics3") }, { intercept });
  onTestFinished(hub.close);
  const page = await loadGreedy(hub, TINY, 8);

  isRefusing = true;
  await attach(page, WIDE, TALL);
  const turn = await converse(page, TINY_TURN.question);
  expect(await turn.locator(".fault > p").textContent()).toMatch(/sees pictures could not be downloaded/);
  isRefusing = false;
  await button(turn, "Try again").click();
  await waitFor(page, turn.locator(".figures", { hasText: "first" }));
  expect(await lastReply(page)).toBe(TINY_TURN.reply);
  expect(await figuresOf(turn)).toContain(`context ${TINY_TURN.promptTokens + 8} of`);

  await expectStored(page, [TINY_TURN.reply]);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  await Promise.all([hub.close(), site.host.close()]);
  await page.reload();
  await waitFor(page, messageBox(page));
  await expectPictures(page, "article", [WIDE, TALL]);
  await button(turn, "Regenerate").click();
  await expectStored(page, [`${TINY_TURN.reply} ${TINY_TURN.reply}`]);

  // An import does not decode its pictures, so the engine is the first to find this one cut short.
  const cut = fileOf("cut.png", WIDE.buffer.subarray(0, -99), "image/png");
  await importText(page, JSON.stringify(exportOf([chatWith("Cut", [attachmentOf(cut)])], [dataUrlOf(cut)])));
  await button(page, "Cut").click();
  await button(page, "Regenerate").click();
  expect(await page.locator(".fault > p").textContent()).toContain("could not open the picture cut.png");
  const next = await converse(page, "So?");
  expect(await next.locator(".unseen, .fault").allTextContents()).toEqual([
    "The model did not see 1 picture of this chat.",
  ]);
});

test.for(["low", "high"])(
  "SmolVLM gives transformers' greedy text for a photo at %s detail",
  async (detail, { skip }) => {
    const { cases } = JSON.parse(readFileSync(join(FIXTURES, "photos.json"), "utf8"));
    const expected = cases.find((each) => each.photo === ROCKET.name && each.detail === detail);
    expect(expected.sureTokens).toBe(expected.replyIds.length);
    const isSoftware = await (await site.visit()).evaluate(
      async () => (await navigator.gpu.requestAdapter()).info.isFallbackAdapter,
    );
    skip(isSoftware && detail === "high", "Thirteen tiles take a software GPU an hour.");

    const hub = await startHub({ [SMOLVLM]: await cachedModel(SMOLVLM) });
    onTestFinished(hub.close);
    const page = await loadGreedy(hub, SMOLVLM, expected.replyIds.length);
    await button(page, "Settings").click();
    await page.getByLabel("Picture detail").selectOption(detail === "low" ? "Low" : "Full");
    await page.keyboard.press("Escape");
    await attach(page, ROCKET);
    const turn = await send(page, expected.question);
    await turn.getByRole("progressbar").waitFor();
    await turn.locator(".figures").waitFor({ timeout: PUBLISHED_TIMEOUT_MS });
    expect(await turn.locator(".fault").allTextContents()).toEqual([]);
    expect((await lastReply(page)).trim()).toBe(expected.reply.trim());
  },
);
