/** What the chat page says and keeps when a load fails, against a scripted engine. */

import { beforeAll, expect, test } from "vitest";
import {
  button,
  changeSettings,
  converse,
  eventually,
  expectAccessible,
  loadModel,
  messageBox,
  openTab,
  setScript,
  startLoad,
  startSite,
} from "../../demo/testing/site.ts";

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

const loadsOf = (page) => page.evaluate(() => window.calls.loads.map(({ source }) => source));
const focusOn = (page, selector) => page.locator(`${selector}:focus`).waitFor();

async function openPickerOver(id) {
  const page = await site.visit(`?model=${id}`);
  await loadModel(page);
  await page.getByRole("button", { name: /^Change model/ }).click();
  return page;
}

test("a misspelt id leaves the model loaded and remembered", async () => {
  const page = await openPickerOver("owner/good");
  await setScript(page, { inspectionErrors: { "owner/goood": "model-not-found" } });
  await startLoad(page, "owner/goood");
  await page.getByRole("alert").getByText("Check the spelling").waitFor();
  const field = await page.getByLabel("Hub id or URL").boundingBox();
  expect(field.y + field.height).toBeLessThan((await page.getByRole("alert").boundingBox()).y);
  await expectAccessible(page);
  await button(page, "Change model: good").click();
  await converse(page, "Hi");
  expect(await page.evaluate(() => window.calls.disposals)).toBe(0);
  await page.goto(site.url);
  await button(page, "Change model: good").waitFor();
});

test("after a failure or a Cancel in mid-load the model comes back, and the focus stays near", async () => {
  const page = await openPickerOver("owner/good");
  await setScript(page, { loadErrors: { "owner/bad": "invalid-file" } });
  await page.getByLabel("Hub id or URL").fill("owner/bad");
  await button(page, "Load model").click();
  await page.getByRole("alert").getByText("damaged").waitFor();
  await button(page, "Change model: good").waitFor();
  await focusOn(page, "button.load");
  expect(await loadsOf(page)).toEqual(["owner/good", "owner/bad", "owner/good"]);

  await setScript(page, { holdsLoad: "owner/slow" });
  await startLoad(page, "owner/slow");
  await page.getByText(/MB of 270 MB/).waitFor();
  await focusOn(page, ".loading");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await button(page, "Change model: good").waitFor();
  await focusOn(page, "button.load");
  expect(await page.getByRole("alert").count()).toBe(0);

  // A tab that closes in mid-download has not forgotten it either.
  await startLoad(page, "owner/slow");
  await page.getByText(/MB of 270 MB/).waitFor();
  await page.goto(site.url);
  await messageBox(page).waitFor();
  expect(await loadsOf(page)).toEqual(["owner/good"]);
});

test("a first model that failed gives way to the next, whose download can be resumed", async () => {
  const page = await site.visit();
  await setScript(page, { loadErrors: { "a/big": "out-of-memory" }, holdsLoad: "a/small" });
  await startLoad(page, "a/big");
  await page.getByRole("alert").getByText("too little memory").waitFor();
  await startLoad(page, "a/small");
  await page.getByText(/MB of 270 MB/).waitFor();
  await page.reload();
  await button(page, "Resume download").waitFor();
  expect(await page.getByLabel("Hub id or URL").inputValue()).toBe("a/small");
});

test("settings that do not fit leave the model as it was, and the link stays in the panel", async () => {
  const page = await site.visit("?model=owner/good");
  await loadModel(page);
  await setScript(page, { inspectionErrors: { "owner/good": "out-of-memory" } });
  await changeSettings(page, { "Context length": "8000" });
  await button(page, "Settings").click();
  await button(page, "Reload the model to apply").click();
  await button(page, "Change the context length").click();
  await focusOn(page, "dialog [name=contextLength]");
  await button(page, "Close").click();
  await converse(page, "Hi");
  expect(await loadsOf(page)).toEqual(["owner/good"]);
});

test("an error speaks to a visitor, and its link opens Options and focuses the field", async () => {
  const page = await site.visit("?model=owner/name");
  for (const [code, link, name] of [
    ["access-denied", "Enter an access token", "accessToken"],
    ["model-not-found", "Check the id or address", "source"],
    ["out-of-memory", "Change the context length", "contextLength"],
    ["unsupported-architecture", "Choose another model", "model"],
  ]) {
    await setScript(page, { loadErrors: { "owner/name": code } });
    await button(page, "Load model").click();
    await button(page, link).click();
    await focusOn(page, `.picker [name=${name}]`);
    expect(await page.getByRole("alert").innerText()).not.toContain(code);
    await page.getByText("Details").click();
    expect(await page.getByRole("alert").innerText()).toContain(`A scripted ${code}.`);
  }
});

test("under a saved chat, the link opens the settings panel", async () => {
  const first = await site.visit("?model=owner/name");
  await loadModel(first);
  await converse(first, "Hi");
  const page = await openTab(first.context(), first.url());
  await page.getByRole("button", { name: "Choose another" }).waitFor();
  await setScript(page, { loadErrors: { "owner/name": "out-of-memory" } });
  await button(page, "Load model").click();
  await button(page, "Change the context length").click();
  await focusOn(page, "dialog [name=contextLength]");
});

test("a warning shows once in a visitor's words, and working offline is none", async () => {
  const page = await site.visit();
  await setScript(page, { warnings: ["offline", "retrying", "cache-unavailable", "cache-unavailable"] });
  await loadModel(page);
  await eventually(async () =>
    expect(await page.locator(".notice").allTextContents()).toEqual([
      expect.stringContaining("download again next time"),
    ]),
  );
});

test("a signed address is stored without its secret, and one that an earlier release stored loses it", async () => {
  const page = await site.visit(`?hub=${encodeURIComponent("http://me:secret@127.0.0.1:1/?key=secret")}`);
  const stored = async () => JSON.stringify(await page.context().storageState({ indexedDB: true }));
  await startLoad(page, "http://me:secret@127.0.0.1:1/mine/");
  await page.getByRole("alert").getByText("user name or password").waitFor();
  const signed = "http://127.0.0.1:1/mine/?signature=secret";
  await startLoad(page, signed);
  await converse(page, "Hi");
  expect(await loadsOf(page)).toEqual([signed]);
  await button(page, "Benchmark").click();
  await button(page, "Copy diagnostics").click();
  const report = await page.evaluate(() => navigator.clipboard.readText());
  expect(report).toContain("127.0.0.1:1/mine/");
  expect(report + (await stored())).not.toContain("secret");

  await page.goto(`${site.url}?model=owner/other`);
  const old = {
    name: signed,
    revision: "",
    hubUrl: "http://me:secret@127.0.0.1:1/?key=secret",
    isOpen: false,
  };
  await page.evaluate((text) => localStorage.setItem("shaderlm-last-model", text), JSON.stringify(old));
  await page.reload();
  await page.locator("main").waitFor();
  expect(await page.evaluate(() => JSON.parse(localStorage.getItem("shaderlm-last-model")))).toMatchObject({
    name: "http://127.0.0.1:1/mine/",
    hubUrl: "http://127.0.0.1:1/",
  });
});
