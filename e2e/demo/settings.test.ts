/** How the chat page checks its settings and fills the empty ones, against a scripted engine. */

import { beforeAll, expect, test } from "vitest";
import {
  button,
  callsOf,
  changeSettings,
  expectAccessible,
  loadModel,
  messageBox,
  PHONE,
  setScript,
  startSite,
} from "../../demo/testing/site.ts";

let site;
beforeAll(async () => {
  site = await startSite("scripted", PHONE);
  return site.close;
});

const inPanel = (page, label) => page.getByRole("dialog").getByLabel(label);

/** From the name of each field that is marked as wrong to the message that describes it. */
const faultsIn = (scope) =>
  scope
    .locator("[aria-invalid=true]")
    .evaluateAll((fields) =>
      Object.fromEntries(
        fields.map((field) => [
          field.name,
          document.getElementById(field.getAttribute("aria-describedby")).textContent,
        ]),
      ),
    );

async function ask(page) {
  await messageBox(page).fill("Hi");
  await button(page, "Send").tap();
  await page.locator(".figures").waitFor();
}

async function visitWith(stored) {
  const page = await site.visit();
  await page.evaluate((text) => localStorage.setItem("shaderlm-settings", text), JSON.stringify(stored));
  await page.reload();
  return page;
}

test("a wrong value, typed or stored, has a message at its field and fails no reply", async () => {
  const page = await visitWith({ topP: "90", topK: "2.5", seed: "-7", maxTokens: "1e3", quantization: "q2" });
  await page.getByLabel("Hub id or URL").fill("owner/name");
  await loadModel(page);
  await changeSettings(page, { Temperature: "0,7", "Repeat penalty": "0", "JSON schema": "{oops" });
  await button(page, "Settings").tap();
  expect(await faultsIn(page.getByRole("dialog"))).toEqual({
    schema: expect.stringContaining("not JSON"),
    topP: "Enter a number from 0 to 1.",
    topK: "Enter a whole number, 0 or more.",
    repetitionPenalty: "Enter a number from 0.01 to 100.",
  });
  await expectAccessible(page);
  await inPanel(page, "JSON schema").fill("");
  await button(page, "Close").tap();

  await ask(page);
  const { loads, requests } = await callsOf(page);
  expect(loads).toMatchObject([{ quantization: "auto" }]);
  expect(requests[0]).toMatchObject({
    temperature: 0.7,
    seed: -7,
    max_tokens: 1000,
    top_p: undefined,
    top_k: undefined,
    repetition_penalty: undefined,
  });
});

test("Load leads to a wrong context length under Options, and one that is too long is capped", async () => {
  const page = await visitWith({ contextLength: "0" });
  const field = page.getByLabel("Context length");
  await field.waitFor();
  await page.getByText("Options").tap();
  await field.waitFor({ state: "hidden" });
  await button(page, "Load model").tap();
  await page.locator("[name=contextLength]:focus").waitFor();
  expect(await faultsIn(page)).toEqual({ contextLength: "Enter a whole number, 32 or more." });
  expect((await callsOf(page)).loads).toEqual([]);

  await field.fill("100000");
  await loadModel(page);
  const capped = "The context is capped at this model's limit, 8,192 tokens.";
  await page.locator(".notice", { hasText: capped }).waitFor();
  expect((await callsOf(page)).loads).toMatchObject([{ contextLength: 8192 }]);
  await button(page, "Settings").tap();
  await page.getByRole("dialog").getByText(capped).waitFor();
  expect(await inPanel(page, "Context length").inputValue()).toBe("100000");
  expect(await button(page, "Reload the model to apply").count()).toBe(0);
});

test.each([
  [false, { temperature: 0.7, top_p: 0.8 }],
  [true, { temperature: 0.6, top_p: 0.95 }],
])(
  "a suggestion's published sampling shows in the empty fields and fills them (reasoning: %s)",
  async (isReasoning, own) => {
    const page = await visitWith({ isReasoning, topK: "5" });
    await page.getByRole("radio", { name: /^Qwen3 1.7B/ }).tap();
    await setScript(page, { capabilities: ["chat", "completions", "reasoning"] });
    await loadModel(page);
    await button(page, "Settings").tap();
    expect(await inPanel(page, "Temperature").getAttribute("placeholder")).toBe(`${own.temperature}`);
    expect(await inPanel(page, "Presence penalty").getAttribute("placeholder")).toBe("1.5");
    // Close is where Settings was, and a tap there so soon would be the second of a double tap.
    await page.keyboard.press("Escape");
    await ask(page);
    expect((await callsOf(page)).requests[0]).toMatchObject({ ...own, top_k: 5, presence_penalty: 1.5 });
  },
);
