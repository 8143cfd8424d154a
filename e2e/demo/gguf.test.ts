/** GGUF files in the chat page, with the real engine and a stand-in Hub. */

import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import {
  button,
  changeSettings,
  choosePortableKernels,
  converse,
  downloaded,
  expectAccessible,
  loadModel,
  messageBox,
  pickFiles,
  startSite,
  waitFor,
} from "../../demo/testing/site.ts";
import { folderWith } from "../../src/sources/testing/files.ts";
import { GGUF_REPOSITORY } from "../loading/testing/gguf-repository.ts";
import { startHub } from "../support/stand-in-hub.ts";

const LARGE = { tags: "large" };

let site;
beforeAll(async () => {
  site = await startSite("real");
  return site.close;
});

async function visit() {
  const folder = folderWith(GGUF_REPOSITORY);
  const hub = await startHub({ "a/tiny-GGUF": folder });
  onTestFinished(hub.close);
  const page = await site.visit(`?hub=${hub.url}`);
  await choosePortableKernels(page);
  return { page, hub, folder };
}

const field = (page) => page.getByLabel("Hub id or URL");
const menu = (page) => page.getByLabel("GGUF quantization");
const facts = (page) => waitFor(page, page.getByText(/to download, and .* of GPU memory/));

test("a pasted repository offers its quantizations, and a refused one says why", async () => {
  const { page } = await visit();
  await page.evaluate(() => navigator.clipboard.writeText("hf.co/a/tiny-GGUF"));
  await field(page).selectText();
  await page.keyboard.press("ControlOrMeta+V");
  await facts(page);
  expect(await menu(page).inputValue()).toBe("Q4_K_M");
  expect(await menu(page).locator("option").allTextContents()).toEqual(
    ["IQ2_XS", "Q4_K_M", "Q8_0", "F16"].map((tag) => expect.stringMatching(`^${tag} · \\d+ kB$`)),
  );

  await menu(page).press("ArrowUp");
  await page.getByText(/type IQ2_XS, which cannot be read/).waitFor();
  expect(await field(page).inputValue()).toBe("a/tiny-GGUF:IQ2_XS");
  await expectAccessible(page);
  // The menu has kept the focus.
  await page.keyboard.press("End");
  await facts(page);
  expect(await field(page).inputValue()).toBe("a/tiny-GGUF:F16");

  await field(page).fill("a/tiny-GGUF:Q5_0");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("has no GGUF model Q5_0").waitFor();
  expect(await menu(page).inputValue()).toBe("");
});

test(
  "two quantizations have their own rows and titles, and the last loads again offline",
  LARGE,
  async () => {
    const { page, hub } = await visit();
    await field(page).fill("a/tiny-GGUF");
    await loadModel(page);
    await changeSettings(page, { "Token limit": "2" });
    await converse(page, "Hi");
    await button(page, "Change model: tiny-GGUF Q4_K_M").click();
    await page.getByRole("radio", { name: /^tiny-GGUF Q4_K_M/, checked: true }).waitFor();
    await menu(page).selectOption("Q8_0");
    await loadModel(page);
    await converse(page, "Again");
    await page.setViewportSize({ width: 1200, height: 700 });
    const saved = await downloaded(page, () => button(page, "Export all").click());
    expect(saved.match(/tiny-GGUF Q\w+/g)).toEqual(["tiny-GGUF Q4_K_M", "tiny-GGUF Q8_0"]);

    await hub.close();
    await page.reload();
    await waitFor(page, messageBox(page));
    await button(page, "Change model: tiny-GGUF Q8_0").click();
    page.once("dialog", (dialog) => dialog.accept());
    await button(page, "Delete tiny-GGUF Q4_K_M from this device").click();
    await page.getByRole("radio", { name: /^tiny-GGUF Q4_K_M/ }).waitFor({ state: "detached" });
    await page.getByRole("radio", { name: /^tiny-GGUF Q8_0.*Downloaded/, checked: true }).waitFor();
  },
);

test("a file is picked or dropped, and a picked folder offers its files", LARGE, async () => {
  const { page, folder } = await visit();
  await pickFiles(page, "Open folder", folder);
  await menu(page).selectOption("F16");
  await facts(page);
  expect(await menu(page).inputValue()).toBe("F16");

  await pickFiles(page, "Open GGUF", join(folder, "F16/tiny-F16-00001-of-00004.gguf"));
  await page.getByText("has no tiny-F16-00002-of-00004.gguf").waitFor();
  expect(await menu(page).count()).toBe(0);

  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], "mine-Q8_0.gguf"));
      return transfer;
    },
    [...GGUF_REPOSITORY["tiny-Q8_0.gguf"]],
  );
  await page.locator(".picker").dispatchEvent("drop", { dataTransfer });
  await facts(page);
  await loadModel(page);
  await button(page, "Change model: mine-Q8_0").waitFor();
});
