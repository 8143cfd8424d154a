/**
 * The chat page as it is built, with the real engine and a tiny model from a stand-in Hub on another origin.
 * Each load compiles shaders on the CPU, so one visit goes through everything.
 */

import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import {
  button,
  changeSettings,
  choosePortableKernels,
  converse,
  editQuestion,
  eventually,
  expectAccessible,
  figuresOf,
  loadModel,
  messageBox,
  openTab,
  pickFiles,
  send,
  startSite,
  waitFor,
} from "../../demo/testing/site.ts";
import { listen } from "../support/loopback.ts";
import { startHub } from "../support/stand-in-hub.ts";

const MODEL = "tiny/mistral";
const GATED_MODEL = "gated/mistral";
const FOLDER = join(import.meta.dirname, "../fixtures/mistral");
const SEEDED = { Temperature: "2", Seed: "1", "Token limit": "6" };
const TOKEN = "hf_secret";

let site, hub, repository;
beforeAll(async () => {
  site = await startSite("real");
  repository = mkdtempSync(join(tmpdir(), "shaderlm-repository-"));
  hub = await startHub(
    { [MODEL]: repository, [GATED_MODEL]: FOLDER },
    { gated: [GATED_MODEL], accessToken: TOKEN },
  );
  return async () => {
    await Promise.all([site.close(), hub.close()]);
    rmSync(repository, { recursive: true });
  };
});

/** The weights are random, so a reply is noise. With a seed it is the same noise each time. */
async function answerIn(page, turn) {
  await waitFor(page, turn.locator(".figures", { hasText: "first" }));
  return turn.locator(".reply").textContent();
}

test("a failed load and its retry, a chat, a stop, an edit, a reload and a picked folder", {
  tags: "large",
}, async () => {
  const page = await site.visit(`?hub=${hub.url}&model=${MODEL}`);
  await changeSettings(page, SEEDED);
  await choosePortableKernels(page);
  expect(hub.requests).toEqual([]);

  cpSync(FOLDER, repository, { recursive: true });
  writeFileSync(join(repository, "model.safetensors"), "<!doctype html>Down for maintenance");
  await button(page, "Load model").click();
  expect(await page.getByRole("alert").textContent()).toContain("model.safetensors");
  cpSync(FOLDER, repository, { recursive: true });
  await loadModel(page);

  const turn = await send(page, "Hi");
  const answer = await answerIn(page, turn);
  expect(new Set(answer).size).toBeGreaterThan(1);
  expect(await figuresOf(turn)).toMatch(
    /^Cut at the token limit · .*6 tokens · first after .* · context \d+ of 512$/,
  );

  await changeSettings(page, { Temperature: "0", "Token limit": "" });
  const stopped = await send(page, "Why?");
  // A fast GPU would finish before a click from outside the page arrived.
  await page.waitForFunction(() => {
    const hasBegun = document.querySelectorAll(".reply")[1]?.textContent;
    if (hasBegun) document.querySelector("[aria-label=Stop]").click();
    return hasBegun || document.querySelector(".callout.bad");
  });
  expect(await figuresOf(stopped)).toBe("Stopped");
  expect(await stopped.locator(".reply").textContent()).not.toBe("");

  await changeSettings(page, SEEDED);
  await editQuestion(stopped, "Stop");
  const answers = [answer, await answerIn(page, stopped)];
  const tooLongQuestion = "word".repeat(200);
  const tooLong = await converse(page, tooLongQuestion);
  expect(await tooLong.locator(".callout").textContent()).toContain("context");

  hub.requests.length = 0;
  await page.reload();
  await messageBox(page).or(page.getByRole("alert")).waitFor();
  expect(await page.getByRole("alert").allTextContents()).toEqual([]);
  expect(await page.locator(".question").allTextContents()).toEqual(["Hi", "Stop", tooLongQuestion]);
  expect(await page.locator(".reply").allTextContents()).toEqual([...answers, ""]);
  expect(hub.requests.filter(({ path }) => path.endsWith(".safetensors"))).toEqual([]);

  await button(page, "New chat").click();
  await button(page, "Change model: mistral").click();
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete mistral from this device").click();
  await page.getByText("Downloaded", { exact: true }).waitFor({ state: "detached" });
  await pickFiles(page, "Open folder", FOLDER);
  await page.getByText("Nothing to download").waitFor();
  await loadModel(page);
  expect(await answerIn(page, await send(page, "Hi"))).toBe(answer);
});

test("a token opens a gated model, goes to the Hub alone and is not stored", async () => {
  const page = await site.visit(`?hub=${hub.url}&model=${GATED_MODEL}`);
  await button(page, "Load model").click();
  expect(await page.getByRole("alert").textContent()).toContain("Accept its terms");
  await button(page, "Enter an access token").click();
  await page.getByLabel("Access token").fill(TOKEN);
  await button(page, "Check the size").click();
  await page.getByText(/\d+ kB to download, and .* of GPU memory/).waitFor();
  await expectAccessible(page);
  expect(hub.requests.filter(({ origin, authorization }) => origin === "cdn" && authorization)).toEqual([]);
  expect(page.url() + JSON.stringify(await page.context().storageState({ indexedDB: true }))).not.toContain(
    TOKEN,
  );
});

test("a cancelled load ends its requests and its worker", async () => {
  const unanswered = new Set();
  const silentHub = await listen((_, response) => {
    unanswered.add(response);
    response.on("close", () => unanswered.delete(response));
  });
  onTestFinished(silentHub.close);
  const page = await site.visit(`?hub=${silentHub.url}&model=${MODEL}`);
  await button(page, "Load model").click();
  await eventually(() => expect(unanswered.size).toBeGreaterThan(0));
  await button(page, "Cancel").click();
  await waitFor(page, button(page, "Load model"));
  await eventually(() => expect([unanswered.size, page.workers().length]).toEqual([0, 0]));
});

test("a browser without WebGPU is told what to do", async () => {
  const page = await openTab((await site.visit()).context(), site.url, () => delete Navigator.prototype.gpu);
  expect(await page.locator(".callout").textContent()).toMatch(/no WebGPU.*Use a current Chrome/);
  expect(await button(page, "Load model").isDisabled()).toBe(true);
});
