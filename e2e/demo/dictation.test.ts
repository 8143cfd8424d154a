/** Dictation in the chat page, with the scripted engine and a recording as Chromium's microphone. */

import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { MICROPHONE_FLAGS, panelOf, speak } from "../../demo/testing/microphone.ts";
import {
  actOn,
  button,
  callsOf,
  changeSettings,
  converse,
  eventually,
  expectAccessible,
  focusOf,
  loadModel,
  messageBox,
  PHONE,
  send,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

const BASE = "openai/whisper-base";
const WORDS = "Spoken words.";
const LARGE = { tags: "large" };

let site;

/** Keeps each track that the page opens in `window.tracks`. */
const watchMicrophone = (page) =>
  page.evaluate(() => {
    window.tracks = [];
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (constraints) => {
      await window.permissionAnswer;
      const stream = await open(constraints);
      window.tracks.push(...stream.getTracks());
      return stream;
    };
  });

async function chat(script = {}) {
  const page = await site.chat(script);
  await watchMicrophone(page);
  return page;
}

const expectTracks = (page, states) =>
  eventually(async () =>
    expect(await page.evaluate(() => window.tracks.map(({ readyState }) => readyState))).toEqual(states),
  );
const expectDraft = (page, text) =>
  eventually(async () => expect(await messageBox(page).inputValue()).toBe(text));
const speechLoads = async (page) => (await callsOf(page)).loads.slice(1);
const faultOf = (page) => panelOf(page).locator(".fault > p").textContent();
const notice = (page, text) => page.locator(".notice", { hasText: text }).waitFor();

/** By key, since the page takes two quick clicks for one. */
const press = (page, name) => button(page, name).press("Enter");

async function agree(page) {
  await press(page, "Dictate");
  await press(page, "Download and listen");
}

async function speakAndStop(page, ms) {
  await speak(page, ms);
  await press(page, "Stop listening");
}

describe("on a desktop", () => {
  beforeAll(async () => {
    site = await startSite("scripted", { permissions: ["microphone"] }, MICROPHONE_FLAGS);
    return site.close;
  });

  test("it asks before the download, listens, and puts the words at the caret", async () => {
    const page = await chat();
    const fetched = () =>
      page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
    expect((await fetched()).join()).not.toContain("dictation");
    await messageBox(page).fill("Before after");
    await press(page, "Dictate");
    await button(page, "Download and listen").waitFor();
    expect(await panelOf(page).textContent()).toMatch(
      /270\sMB.*openai\/whisper-base comes from Hugging Face.*kept for next time.*stays on this device/,
    );
    expect((await fetched()).join()).toContain("dictation");
    expect(await focusOf(page)).toBe("Dictation");
    expect(await speechLoads(page)).toEqual([]);
    await expectTracks(page, []);
    await expectAccessible(page);

    await setScript(page, { holdsLoad: true, holdsTranscription: true });
    await press(page, "Download and listen");
    await page
      .getByRole("timer")
      .getByText(/0:0[1-9] of 5:00/)
      .waitFor();
    expect(await button(page, "Dictate").getAttribute("aria-pressed")).toBe("true");
    expect(await page.locator('.levels span:not([style*=" 0%"])').count()).toBeGreaterThan(0);
    await expectAccessible(page);
    await press(page, "Stop listening");
    await expectTracks(page, ["ended"]);
    await panelOf(page)
      .getByText(/MB of 270 MB/)
      .waitFor();
    await setScript(page, { holdsLoad: false });

    await panelOf(page).getByText("Writing down").waitFor();
    await messageBox(page).fill("Typed meanwhile, and more");
    await messageBox(page).evaluate((box) => box.setSelectionRange(6, 15));
    await setScript(page, { holdsTranscription: false, transcript: " and spoken " });
    await expectDraft(page, "Typed meanwhile and spoken, and more");
    await page.keyboard.type("!");
    const draft = "Typed meanwhile and spoken!, and more";
    await expectDraft(page, draft);
    const [heard] = (await callsOf(page)).transcriptions;
    expect(heard.seconds).toBeGreaterThan(0.9);
    expect(heard.peak).toBeGreaterThan(0.02);
    expect(await page.locator("article, .dictation").count()).toBe(0);

    // A cached model needs no consent, and listening does not wait for its load.
    await page.reload();
    await expectDraft(page, draft);
    await setScript(page, { holdsLoad: true });
    await press(page, "Dictate");
    await speak(page);
    await press(page, "Dictate");
    await button(page, "Discard").waitFor();
    await setScript(page, { holdsLoad: false });
    await expectDraft(page, `${draft} ${WORDS}`);
    expect(await focusOf(page)).toBe("Message");
  });

  test("a refused permission is explained, and downloads nothing", async () => {
    const page = await chat();
    const allow = (permissions) => page.context().grantPermissions(permissions);
    await page.context().clearPermissions();
    await allow([]);
    onTestFinished(() => allow(["microphone"]));
    await agree(page);
    expect(await faultOf(page)).toMatch(/may not use the microphone. Allow it in the site's settings/);
    expect(await speechLoads(page)).toEqual([]);
    await allow(["microphone"]);
    await press(page, "Try again");
    await speak(page, 0);
    await page.keyboard.press("Escape");
    await expectTracks(page, ["ended"]);
    expect(await panelOf(page).count()).toBe(0);
    expect((await callsOf(page)).transcriptions).toEqual([]);
  });

  test("a failed download and a lost GPU keep the recording for another try", async () => {
    const page = await chat({ loadErrors: { [BASE]: "download-failed" } });
    await agree(page);
    await speakAndStop(page);
    expect(await faultOf(page)).toMatch(/speech model could not be downloaded/);
    await setScript(page, { loadErrors: {}, transcriptionError: ["device-lost", "Lost."] });
    await press(page, "Try again");
    await panelOf(page).getByText("The GPU was reset").waitFor();
    await messageBox(page).press("Escape");
    await setScript(page, { transcriptionError: undefined });
    await press(page, "Try again");
    await expectDraft(page, WORDS);
    await expectTracks(page, ["ended"]);
  });

  test(
    "the words go to the chat in which they were spoken, also a new one that has since begun",
    LARGE,
    async () => {
      const page = await chat({ holdsTranscription: true });
      await agree(page);
      await speakAndStop(page);
      await converse(page, "First");
      await messageBox(page).fill("Draft");
      await press(page, "New chat");
      await panelOf(page).getByText("The words go to “").waitFor();
      await setScript(page, { holdsTranscription: false });
      await notice(page, "in the message box of “");
      await expectDraft(page, "");
      await page.goBack();
      await expectDraft(page, `Draft ${WORDS}`);

      await press(page, "Dictate");
      await speak(page);
      await actOn(page, await page.locator(".chat-title .clipped").textContent(), "Delete");
      await press(page, "Stop listening");
      await expectDraft(page, WORDS);
    },
  );

  test("it works during a reply, which Escape stops only once the dictation is over", LARGE, async () => {
    const page = await chat({ holdsReply: true });
    await send(page, "Hi");
    await agree(page);
    await speakAndStop(page);
    await expectDraft(page, WORDS);
    await press(page, "Dictate");
    await speak(page, 0);
    await messageBox(page).press("Escape");
    await expectTracks(page, ["ended", "ended"]);
    expect(await button(page, "Stop").count()).toBe(1);
    expect(await speechLoads(page)).toHaveLength(1);
    await messageBox(page).press("Escape");
    await button(page, "Send").waitFor();
  });

  test(
    "the limit, an unplugged microphone and the list of models each end listening, and keep the words",
    LARGE,
    async () => {
      const page = await chat({ transcript: "Kept." });
      await agree(page);
      await speak(page);
      await page.evaluate(() => {
        const now = performance.now.bind(performance);
        performance.now = () => now() + 300_000;
      });
      await notice(page, "limit of 5 minutes");
      await expectDraft(page, "Kept.");

      await press(page, "Dictate");
      await speak(page);
      await page.evaluate(() => window.tracks.at(-1).dispatchEvent(new Event("ended")));
      await notice(page, "disconnected");
      await expectDraft(page, "Kept. Kept.");

      await press(page, "Dictate");
      await speak(page);
      await page.locator(".model-button").press("Enter");
      await expectTracks(page, ["ended", "ended", "ended"]);
      await notice(page, "is in the message box.");
      await eventually(async () => expect((await callsOf(page)).disposals).toBe(1));
      await page.locator(".model-button").press("Enter");
      await expectDraft(page, "Kept. Kept. Kept.");
    },
  );

  test("a cancel holds at every step, and silence is reported", LARGE, async () => {
    const page = await chat();
    await press(page, "Dictate");
    await button(page, "Download and listen").waitFor();
    await press(page, "Cancel");
    await eventually(async () => expect(await focusOf(page)).toBe("Dictate"));

    await page.evaluate(() => {
      window.permissionAnswer = new Promise((resolve) => Object.assign(window, { answer: resolve }));
    });
    await agree(page);
    await panelOf(page).getByText("Waiting for the microphone").waitFor();
    await press(page, "Cancel");
    await page.evaluate(() => window.answer());
    await expectTracks(page, ["ended"]);
    expect(await speechLoads(page)).toEqual([]);

    await setScript(page, { holdsLoad: true });
    await agree(page);
    await panelOf(page).getByText("135 MB of 270 MB").waitFor();
    await press(page, "Cancel");
    await setScript(page, { holdsLoad: false, holdsTranscription: true });
    await press(page, "Dictate");
    await panelOf(page).getByText("a download of 135 MB").waitFor();
    await press(page, "Download and listen");
    await speakAndStop(page);
    await panelOf(page).getByRole("progressbar", { name: "Writing down" }).waitFor();
    await press(page, "Discard");

    await setScript(page, { holdsTranscription: false, transcript: "" });
    await press(page, "Dictate");
    await speakAndStop(page);
    await notice(page, "Nothing was heard");
    await expectDraft(page, "");
    await expectTracks(page, ["ended", "ended", "ended", "ended"]);
  });

  test(
    "a cached model whose repository has moved on asks again, once the speaker has finished",
    LARGE,
    async () => {
      const page = await chat();
      await agree(page);
      await speakAndStop(page);
      await expectDraft(page, WORDS);
      await page.reload();
      await messageBox(page).fill("");
      await setScript(page, { hasMovedOn: true });
      await press(page, "Dictate");
      await speakAndStop(page);
      await button(page, "Download").waitFor();
      expect(await speechLoads(page)).toEqual([]);
      await press(page, "Download");
      await expectDraft(page, WORDS);
    },
  );

  test("each other obstacle is explained", LARGE, async () => {
    const page = await chat({ inspectionErrors: { [BASE]: "no-webgpu" } });
    const retry = async (text) => {
      await press(page, "Try again");
      await panelOf(page).getByRole("alert").getByText(text).waitFor();
    };
    const refuse = (name) =>
      page.evaluate((kind) => {
        navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException("Refused.", kind));
      }, name);
    await press(page, "Dictate");
    expect(await faultOf(page)).toMatch(/gave this page no GPU/);
    await expectAccessible(page);
    await changeSettings(page, { "Speech model": "owner/chat" });
    await retry("cannot be used for dictation");

    await changeSettings(page, { "Speech model": "openai/whisper-tiny" });
    await refuse("NotFoundError");
    await press(page, "Try again");
    await press(page, "Download and listen");
    expect(await faultOf(page)).toMatch(/No microphone was found/);
    await refuse("NotReadableError");
    await retry("Another program or tab may be using it");
    await page.evaluate(() => {
      delete Navigator.prototype.mediaDevices;
      Object.defineProperty(window, "isSecureContext", { value: false });
    });
    await retry("needs a secure page");
  });

  test(
    "it takes the page's hub and token and its own settings, but not the chat model's",
    LARGE,
    async () => {
      const page = await site.visit("?hub=https://mirror.example");
      await page.getByText("Options").click();
      await page.getByLabel("Access token").fill("hf_secret");
      await page.getByLabel("Context length").fill("512");
      await loadModel(page);
      await changeSettings(page, {
        "Speech model": "openai/whisper-small?secret",
        "Spoken language": "Elvish",
      });
      await setScript(page, { transcriptionError: ["invalid-request", "language is not known."] });
      await press(page, "Dictate");
      await panelOf(page).getByText("whisper-small comes from https://mirror.example").waitFor();
      await press(page, "Download and listen");
      await speakAndStop(page);
      await press(page, "Change the language");
      await page.locator("[name=spokenLanguage]:focus").fill("de");
      await expectAccessible(page);
      await page.keyboard.press("Escape");
      await setScript(page, { transcriptionError: undefined });
      await press(page, "Try again");
      await expectDraft(page, WORDS);
      expect(await speechLoads(page)).toEqual([
        {
          source: "openai/whisper-small",
          hubUrl: "https://mirror.example",
          accessToken: "hf_secret",
          kernels: "auto",
        },
      ]);
      expect((await callsOf(page)).transcriptions.at(-1).language).toBe("de");
      expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("secret");
    },
  );

  test("the list of models marks a speech model, loads none to chat, and deletes it", LARGE, async () => {
    const page = await chat();
    await agree(page);
    await speakAndStop(page);
    await expectDraft(page, WORDS);
    await page.locator(".model-button").press("Enter");
    const row = page.locator(".model", { hasText: BASE });
    expect(await row.textContent()).toMatch(/270 MB.*Downloaded.*For dictation/);
    expect(await row.getByRole("radio").isDisabled()).toBe(true);
    await expectAccessible(page);
    await page.getByLabel("Hub id or URL").fill("openai/whisper-tiny");
    await press(page, "Load model");
    expect(await page.locator(".fault > p").textContent()).toMatch(/for dictation, and cannot chat/);
    expect(await speechLoads(page)).toHaveLength(1);

    page.once("dialog", (dialog) => dialog.accept());
    await press(page, "Delete whisper-base from this device");
    await row.waitFor({ state: "detached" });
    expect((await callsOf(page)).disposals).toBe(1);
    await page.locator(".model-button").press("Enter");
    await press(page, "Dictate");
    await button(page, "Download and listen").waitFor();
  });
});

describe("on a phone, with the service worker", LARGE, () => {
  beforeAll(async () => {
    const options = { ...PHONE, permissions: ["microphone"], serviceWorkers: "allow" };
    site = await startSite("scripted", options, MICROPHONE_FLAGS);
    return site.close;
  });

  test("its code is kept only once it is used, and then works offline", async () => {
    const page = await chat({ capabilities: ["chat", "completions", "images", "reasoning"] });
    const keptFiles = () =>
      page.evaluate(async () => {
        const requests = await (await caches.open((await caches.keys())[0])).keys();
        return requests.filter(({ url }) => url.includes("dictation")).length;
      });
    await page.waitForFunction(() => navigator.serviceWorker.controller);
    expect(await keptFiles()).toBe(0);
    await agree(page);
    await speak(page);
    expect(await page.locator(".dictation").evaluate((panel) => panel.scrollWidth - panel.clientWidth)).toBe(
      0,
    );
    await button(page, "Stop listening").tap();
    await expectDraft(page, WORDS);
    expect(await focusOf(page)).not.toBe("Message");
    expect(await keptFiles()).toBe(2);

    await site.host.close();
    await (await page.context().newCDPSession(page)).send("Network.clearBrowserCache");
    await page.reload();
    await button(page, "Dictate").tap();
    await speakAndStop(page);
    await expectDraft(page, `${WORDS} ${WORDS}`);
  });
});
