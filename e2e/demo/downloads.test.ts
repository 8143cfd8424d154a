/** The chat page's downloads and its list of cached models, with the real engine and a stand-in Hub that misbehaves. */

import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, beforeEach, expect, test } from "vitest";
import {
  button,
  choosePortableKernels,
  eventually,
  expectAccessible,
  loadModel,
  messageBox,
  pickFiles,
  startLoad,
  startSite,
  waitFor,
} from "../../demo/testing/site.ts";
import { insertGap } from "../accuracy/safetensors.ts";
import { commitOf, startHub } from "../support/stand-in-hub.ts";

const FOLDER = join(import.meta.dirname, "../fixtures/mistral");
/** What the search for the header reads of a file. */
const HEAD_BYTES = 2 ** 17;
const FIRST_SHARD = "model-00001-of-00003.safetensors";
const LARGE = { tags: "large" };

const scratch = mkdtempSync(join(tmpdir(), "shaderlm-repositories-"));
function variant(name, files, original = FOLDER) {
  cpSync(original, join(scratch, name), { recursive: true });
  for (const [path, content] of Object.entries(files)) writeFileSync(join(scratch, name, path), content);
  return join(scratch, name);
}

let site, hub, fault, weights;
beforeAll(async () => {
  site = await startSite("real");
  const slow = variant("slow", {}, join(FOLDER, "../llama-biased"));
  // The read of the header brings the first 128 kB, so one shard's weights are put after it.
  await insertGap(join(slow, FIRST_SHARD), "model.embed_tokens.weight", HEAD_BYTES);
  weights = readFileSync(join(slow, FIRST_SHARD));
  hub = await startHub(
    {
      "a/model": FOLDER,
      "a/slow": slow,
      "a/base": variant("base", { "tokenizer_config.json": "{}" }),
      "a/broken": variant("broken", { "tokenizer.json": "{" }),
      "a/embedder": join(import.meta.dirname, "../embeddings/fixtures/bert"),
    },
    { intercept: (request, response, origin) => fault?.(request, response, origin) },
  );
  return async () => {
    await Promise.all([site.close(), hub.close()]);
    rmSync(scratch, { recursive: true });
  };
});
beforeEach(() => {
  fault = undefined;
  hub.requests.length = 0;
});

const startOf = ({ headers }) => Number(headers.range?.match(/\d+/));
const line = (page, text) => waitFor(page, page.locator(".loading").getByText(text));

async function visit(model) {
  const page = await site.visit(`?hub=${hub.url}&model=${model}`);
  await choosePortableKernels(page);
  return page;
}

test("a base model, an embedder and a misspelt id are refused from their headers, and a long context is capped", async () => {
  const page = await visit("a/model");
  await page.getByLabel("Context length").fill("100000");
  await button(page, "Check the size").click();
  await waitFor(page, page.getByText("capped at this model's limit, 512 tokens"));
  for (const [id, text] of [
    ["a/base", "This is a base model"],
    ["a/embedder", "embeds, reranks or classifies"],
    ["a/modle", "Check the spelling"],
    ["not an id?signature=secret", "not a model's id or address"],
  ]) {
    await startLoad(page, id);
    await page.getByRole("alert").getByText(text).waitFor();
  }
  expect(await page.getByRole("alert").textContent()).not.toContain("secret");
  expect(hub.requests.filter(({ path }) => path.endsWith("/tokenizer.json"))).toEqual([]);
  expect([page.workers(), await page.getByText("Partly downloaded").count()]).toEqual([[], 0]);
});

test("a mirror that is no address, and a folder of two models, each lead to a way out", async () => {
  const page = await site.visit("?hub=mirror.example&model=a/model");
  await button(page, "Load model").click();
  await button(page, "Use Hugging Face instead").click();
  await page.waitForURL(({ search }) => !search.includes("hub"));
  expect(await page.getByLabel("Hub id or URL").inputValue()).toBe("a/model");
  expect(await page.locator("#mirror").count()).toBe(0);

  await pickFiles(page, "Open folder", scratch);
  await page.getByText("This folder holds several models").waitFor();
  await button(page, "Choose another folder").click();
  await page.locator("[name=folder]:focus").waitFor();
});

test("a rate limit on the headers shows in the download line, and not as a notice", async () => {
  const page = await visit("a/model");
  fault = (_, response) => response.writeHead(429).end();
  await button(page, "Load model").click();
  await line(page, "Reading the model's headers · waiting, as the host asks…");
  expect(await page.locator(".notice").count()).toBe(0);
  await button(page, "Cancel").click();
  await waitFor(page, button(page, "Load model"));
});

test(
  "the line follows a slow download through a silence, an outage, a rate limit and a resume",
  LARGE,
  async () => {
    const page = await visit("a/slow");
    let answer;
    const held = new Promise((resolve) => {
      answer = (response, start) => resolve({ response, start });
    });
    fault = (request, response, origin) => {
      if (origin !== "cdn" || startOf(request) === 0) return false;
      answer(response, startOf(request));
      return true;
    };
    await button(page, "Load model").click();
    const { response, start } = await held;
    response.writeHead(206).write(weights.subarray(start, start + 10_000));
    await line(page, /^[1-9]\d* kB of \d+ kB · waiting for the connection…$/);
    answer = (next) => next.writeHead(503).end();
    response.destroy();
    await line(page, /^[1-9]\d* kB of \d+ kB · retrying…$/);
    answer = (next) => next.writeHead(429).end();
    await line(page, /^[1-9]\d* kB of \d+ kB · waiting, as the host asks…$/);
    expect(await page.locator(".notice").count()).toBe(0);
    await button(page, "Cancel").click();
    await button(page, "Resume download").waitFor();

    answer = () => {};
    await button(page, "Resume download").click();
    await line(page, /kB of \d+ kB/);
    const [stored, total] = (await page.locator(".loading .note").textContent()).match(/\d+/g).map(Number);
    expect(stored).toBeGreaterThan(0);
    expect(stored).toBeLessThan(total);
    fault = undefined;
    await waitFor(page, messageBox(page));
  },
);

test(
  "a model comes back after a later failure, starts with no Hub, and is told from its other revision",
  LARGE,
  async () => {
    const page = await visit("a/model");
    await loadModel(page);
    await button(page, "Change model: model").click();
    await startLoad(page, "a/broken");
    await page.getByRole("alert").getByText("damaged or incomplete").waitFor();
    await button(page, "Change model: model").waitFor();
    await expectAccessible(page);

    for (const outage of [(_, response) => response.destroy(), () => true]) {
      fault = outage;
      await page.reload();
      await waitFor(page, messageBox(page));
      expect(await page.locator(".notice").count()).toBe(0);
    }

    fault = undefined;
    const commit = commitOf("a/model");
    await button(page, "Change model: model").click();
    await startLoad(page, `${hub.url}/a/model/tree/${commit}`);
    await waitFor(page, messageBox(page));
    await button(page, "Change model: model").click();
    await page.getByRole("radio", { name: new RegExp(`^model \\(${commit.slice(0, 7)}\\)`) }).waitFor();
    page.once("dialog", (dialog) => dialog.accept());
    await button(page, "Delete model from this device").click();
    await page.locator("[name=model]:focus").waitFor();
    await eventually(async () => expect(await page.getByText("Downloaded", { exact: true }).count()).toBe(1));
    fault = (_, response) => response.destroy();
    await page.getByRole("radio", { name: /^model \(/ }).check();
    await loadModel(page);
  },
);

test(
  "picked files come back after a later failure, and a signed folder starts again without its secret",
  LARGE,
  async () => {
    const page = await visit("a/model");
    await pickFiles(page, "Open folder", FOLDER);
    await loadModel(page);
    await button(page, "Change model: mistral").click();
    await startLoad(page, "a/broken");
    await page.getByRole("alert").waitFor();
    await button(page, "Change model: mistral").waitFor();
    await button(page, "Cancel").waitFor({ state: "detached" });

    cpSync(FOLDER, join(site.folder, "signed"), { recursive: true });
    await page.route("**/signed/**", (route) =>
      route.request().url().endsWith("?signature=secret") ? route.continue() : route.fulfill({ status: 403 }),
    );
    await startLoad(page, `${site.url}signed/?signature=secret`);
    await waitFor(page, messageBox(page));
    await page.goto(`${site.url}?hub=${hub.url}`);
    await waitFor(page, messageBox(page));
    await button(page, "Change model: signed").click();
    expect((await page.content()) + JSON.stringify(await page.context().storageState())).not.toContain(
      "secret",
    );
    await page.unrouteAll();
  },
);
