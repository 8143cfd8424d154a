/** Dictation through the chat page as it is built: the real engine, whisper-tiny, and a recording as the microphone. */

import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { MICROPHONE_FLAGS, panelOf, speak } from "../../demo/testing/microphone.ts";
import {
  button,
  changeSettings,
  loadModel,
  messageBox,
  startSite,
  waitFor,
} from "../../demo/testing/site.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { startHub } from "../support/stand-in-hub.ts";

const CHAT = "tiny/mistral";
const WHISPER = "openai/whisper-tiny";
const RECORDING_MS = 3500;
/** The tiny model may take "ill disposed" for other words. */
const SPOKEN = /he was not .*young man/i;

let site;
beforeAll(async () => {
  site = await startSite("real", { permissions: ["microphone"], serviceWorkers: "allow" }, MICROPHONE_FLAGS);
  return site.close;
});

async function dictate(page) {
  await speak(page, RECORDING_MS);
  await button(page, "Stop listening").click();
  await waitFor(page, page.locator(".composer:not(:has(.dictation))"));
  return messageBox(page).inputValue();
}

test("a recording ends up in the message box, with nothing sent anywhere, and again offline", async () => {
  const hub = await startHub({
    [CHAT]: join(import.meta.dirname, "../fixtures/mistral"),
    [WHISPER]: await cachedModel(WHISPER),
  });
  onTestFinished(hub.close);
  const page = await site.visit(`?hub=${hub.url}&model=${WHISPER}`);
  const requests = [];
  page.context().on("request", (request) => requests.push(request));
  page.on("websocket", (socket) => expect.unreachable(socket.url()));

  await changeSettings(page, { "Speech model": WHISPER, "Context length": "64" });
  await button(page, "Load model").click();
  expect(await page.locator(".fault > p").textContent()).toMatch(/for dictation, and cannot chat/);
  await page.goto(`${site.url}?hub=${hub.url}&model=${CHAT}`);
  await loadModel(page);

  await button(page, "Dictate").click();
  await waitFor(page, button(page, "Download and listen"));
  expect(await panelOf(page).textContent()).toContain(
    `151\u00a0MB.The speech model ${WHISPER} comes from ${hub.url}`,
  );
  await button(page, "Download and listen").press("Enter");
  expect(await dictate(page)).toMatch(SPOKEN);
  expect(await page.locator("article").count()).toBe(0);

  // The browser's log has the workers' requests too, and the Hub's shows what arrived.
  const isOfModel = (path) => [CHAT, WHISPER].some((id) => path.includes(`/${id}`));
  const isRead = (method) => ["GET", "HEAD"].includes(method);
  const strays = requests.filter((request) => {
    const isKnown = request.url().startsWith(site.url) || isOfModel(new URL(request.url()).pathname);
    return !isKnown || !isRead(request.method()) || request.postData() !== null;
  });
  expect(strays.map((request) => `${request.method()} ${request.url()}`)).toEqual([]);
  expect(requests.some((request) => /whisper-tiny.*safetensors/.test(request.url()))).toBe(true);
  expect(hub.requests.filter(({ method, path }) => !isRead(method) || !isOfModel(path))).toEqual([]);

  await page.waitForFunction(() => navigator.serviceWorker.controller);
  await Promise.all([hub.close(), site.host.close()]);
  await page.reload();
  await waitFor(page, messageBox(page));
  await messageBox(page).fill("");
  await button(page, "Dictate").click();
  expect(await dictate(page)).toMatch(SPOKEN);
});
