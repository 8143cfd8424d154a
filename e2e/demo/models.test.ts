/** How the chat page offers, loads, remembers and measures models, against a scripted engine. */

import { beforeAll, expect, test } from "vitest";
import {
  button,
  callsOf,
  changeSettings,
  converse,
  expectAccessible,
  loadModel,
  messageBox,
  openTab,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";
import { readFixture } from "../accuracy/fixtures.ts";

let site;
beforeAll(async () => {
  site = await startSite("scripted");
  return site.close;
});

test("a download shows its pace, and can be cancelled, resumed and deleted", async () => {
  const page = await site.visit();
  await expectAccessible(page);
  expect(await callsOf(page)).toMatchObject({ loads: [], inspections: [] });
  await page.getByRole("radio", { name: /^Qwen3 1.7B/ }).check();
  await page.getByText("270 MB to download, and 310 MB of GPU memory.").waitFor();

  await setScript(page, { holdsLoad: true });
  await button(page, "Load model").click();
  await page.getByText(/^\d+ MB of 270 MB · \d+ [kM]B\/s · [\d.]+ (s|min) left$/).waitFor();
  for (const status of ["retrying", "waiting"]) {
    await setScript(page, { status });
    await page.getByText(new RegExp(`^\\d+ MB of 270 MB · ${status}`)).waitFor();
  }
  await button(page, "Cancel").click();
  await page.getByText("Partly downloaded").waitFor();
  await setScript(page, { holdsLoad: false });
  await button(page, "Resume download").click();

  await button(page, "Change model: Qwen3 1.7B").click();
  await page.getByText("Downloaded", { exact: true }).waitFor();
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete Qwen3 1.7B from this device").click();
  await page.getByText("Downloaded", { exact: true }).waitFor({ state: "detached" });
  await page
    .getByRole("radio", { name: /^Qwen3 1.7B/ })
    .and(page.locator(":focus"))
    .waitFor();
  await page.reload();
  await page.getByRole("radio", { name: /^Qwen3 1.7B/, checked: true }).waitFor();
  expect(await callsOf(page)).toMatchObject({ loads: [], inspections: [] });
});

test("a model that cannot chat says so when it is chosen and at Load, and is not downloaded", async () => {
  const page = await site.visit();
  await setScript(page, { capabilities: ["rerank", "classify"] });
  await page.getByRole("radio", { name: /^Qwen3 1.7B/ }).check();
  await page.getByRole("status").getByText("cannot chat").waitFor();
  await button(page, "Load model").click();
  expect(await page.getByRole("alert").textContent()).toContain("cannot chat");
  expect((await callsOf(page)).loads).toEqual([]);
});

test("the list says what each model can do, and which were run", async () => {
  const page = await site.visit();
  const lines = (await page.locator(".abilities").allTextContents()).map((text) =>
    text.replaceAll("\u00a0", " "),
  );
  expect(lines.slice(0, 5)).toEqual([
    "English · Tested",
    "English · Pictures · Tested",
    "12 languages · Tools · Tested",
    "8 languages · Tools · Untested",
    "Many languages · Reasons · Tools · Untested",
  ]);
  expect(lines.filter((text) => text.endsWith("Tested"))).toHaveLength(3);
});

test("lasting storage is asked for in the click on Load, which does not wait for the answer", async () => {
  const page = await site.visit();
  await page.evaluate(() => {
    navigator.storage.persist = () => {
      window.calls.persist = { event: window.event?.type, loads: window.calls.loads.length };
      return new Promise(() => {});
    };
  });
  await loadModel(page);
  expect((await callsOf(page)).persist).toEqual({ event: "submit", loads: 0 });
});

test("a model's revisions and hubs are told apart, and each is deleted alone", async () => {
  const page = await site.visit();
  const main = {
    id: "owner/name",
    revision: "main",
    hubUrl: "https://huggingface.co/",
    bytes: 1e6,
    complete: true,
  };
  const cached = [main, { ...main, revision: "v2" }, { ...main, hubUrl: "https://mirror.example/" }];
  await page.evaluate((text) => localStorage.setItem("scripted-cache", text), JSON.stringify(cached));
  await page.reload();
  await button(page, "Delete name (v2) from this device").waitFor();
  const titles = () => page.locator(".model:has(button) strong").allTextContents();
  expect(await titles()).toEqual(["name", "name (v2)", "name (mirror.example)"]);
  await page.getByLabel("Hub id or URL").fill("https://huggingface.co/owner/name/tree/v2");
  await page.getByRole("radio", { name: /^name \(v2\)/, checked: true }).waitFor();
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete name from this device").click();
  await page.locator("[name=model]:focus").waitFor();
  expect(await titles()).toEqual(["name (v2)", "name (mirror.example)"]);
});

test("a link fills in a model and a mirror, and loads neither, nor the last model", async () => {
  const page = await site.visit();
  await loadModel(page);
  await page.goto(`${site.url}?model=owner/name&hub=${site.url}`);
  expect(await page.getByLabel("Hub id or URL").inputValue()).toBe("owner/name");
  expect(await page.locator("#mirror").textContent()).toContain(site.url);
  await page.getByText("Downloaded", { exact: true }).waitFor();
  expect(await callsOf(page)).toMatchObject({ loads: [], inspections: [] });
  await loadModel(page);
  expect((await callsOf(page)).loads).toMatchObject([{ source: "owner/name", hubUrl: site.url }]);
});

test("a model comes back after a reload, but not in a second tab or after a crash", {
  tags: "large",
}, async () => {
  const page = await site.visit("?model=owner/name");
  await loadModel(page);
  await page.goto(site.url);
  await messageBox(page).waitFor();

  const second = await openTab(page.context(), site.url);
  await second.getByRole("radio", { name: /^name/, checked: true }).waitFor();
  expect([(await callsOf(second)).loads, await second.getByRole("alert").count()]).toEqual([[], 0]);
  await second.close();

  const session = await page.context().newCDPSession(page);
  session.send("Page.crash").catch(() => {});
  await page.waitForEvent("crash");
  await page.close();
  const after = await openTab(page.context(), site.url);
  expect(await after.getByRole("alert").textContent()).toContain("closed unexpectedly while it held name");
  expect((await callsOf(after)).loads).toEqual([]);
  await loadModel(after);
});

test("a dropped folder is loaded from its files", async () => {
  const page = await site.visit();
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [readFixture("mistral").folder], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", { type, x: 700, y: 300, data });
  }
  await page.getByText("Nothing to download").waitFor();
  await loadModel(page);
  expect((await callsOf(page)).loads[0].source).toEqual(
    expect.arrayContaining(["config.json", "model.safetensors"]),
  );
  await button(page, "Change model: mistral").waitFor();
});

test("the benchmark draws each kernel's time, and copies a report without the token", {
  tags: "large",
}, async () => {
  const page = await site.visit();
  await page.getByText("Options").click();
  await page.getByLabel("Access token").fill("hf_secret");
  await loadModel(page);
  const kernels = [
    { name: "attention", dispatches: 2, ms: 0.5 },
    { name: "matvec", dispatches: 8, ms: 2 },
  ];
  const profile = {
    decode: { tokens: 1, ms: 2.5, dispatches: 10, kernels },
    prefill: { tokens: 64, ms: 9, dispatches: 1, kernels: [{ name: "matmul", dispatches: 1, ms: 9 }] },
  };
  await setScript(page, { profile });
  await button(page, "Benchmark").click();
  await button(page, "Run benchmark").click();
  await page.getByText("Prefill: time per kernel").waitFor();
  expect(await page.getByRole("row").allTextContents()).toEqual([
    "matvec ×82 ms",
    "attention ×2500 µs",
    "matmul ×19 ms",
  ]);
  expect(await page.locator(".bar").evaluateAll((bars) => bars.map(({ style }) => style.width))).toEqual([
    "100%",
    "25%",
    "100%",
  ]);
  await expectAccessible(page);

  await button(page, "Copy diagnostics").click();
  const report = await page.evaluate(() => navigator.clipboard.readText());
  expect(JSON.parse(report).benchmark).toMatchObject({ decodeTokensPerSecond: 100, profile });
  expect(report).not.toContain("hf_secret");
});

test("on an iPad, which calls itself a Mac, a model must fit 1.2 GB", async () => {
  const first = await site.visit();
  const page = await openTab(first.context(), site.url, () => {
    const userAgent = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) Version/26.0 Safari/605.1.15";
    Object.defineProperties(navigator, { userAgent: { value: userAgent }, maxTouchPoints: { value: 5 } });
  });
  await page.getByRole("radio", { name: /^LFM2.5 1.2B.*Should fit/ }).waitFor();
  await page.getByRole("radio", { name: /^Qwen3 1.7B.*May not fit/ }).waitFor();
  await loadModel(page);
  expect((await callsOf(page)).loads).toMatchObject([{ maxMemoryBytes: 1.2e9 }]);
});

test("the recommended sampling fills the settings that are left empty", async () => {
  const page = await site.visit("?model=owner/name");
  const thinkingOff = { temperature: 0.7, top_p: 0.8, top_k: 20 };
  await setScript(page, { recommendedSampling: { thinkingOff } });
  await loadModel(page);
  await changeSettings(page, { "Top-k": "5" });
  await converse(page, "Hi");
  expect((await callsOf(page)).requests).toMatchObject([{ ...thinkingOff, top_k: 5 }]);
});
