/**
 * Asks about a photo through the built demo, on this machine's GPU, and prints the reply as the page stored it.
 * The model's folder is served by the stand-in Hub, so no network is needed.
 */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { serveFolder } from "../e2e/support/loopback.ts";
import { startHub } from "../e2e/support/stand-in-hub.ts";
import { launchChromium } from "./chromium.ts";
import { BENCH_FOLDER, flag, text } from "./command-line.ts";

const USAGE = `Usage: node bench/dist/chat-page-image.js --model FOLDER --photo FILE --prompt TEXT [options]

  --photo FILE         may be repeated
  --prompt TEXT        may be repeated: the later ones are follow-ups
  --temperature T      default: 0, which is greedy
  --max-tokens N       default: 64
  --quantization NAME  auto (default), q4, q8 or none
  --kernels NAME       auto (default) or portable
  --detail NAME        auto (default) or low
  --site FOLDER        the built demo (default: demo/dist)
  --screenshot FILE    also take a picture of the page
  --software           accept a software GPU, to try the script itself`;

const ID = "local/model";

const { values } = parseArgs({
  options: {
    model: { type: "string" },
    photo: { type: "string", multiple: true },
    prompt: { type: "string", multiple: true },
    temperature: text("0"),
    "max-tokens": text("64"),
    quantization: text("auto"),
    kernels: text("auto"),
    detail: text("auto"),
    site: text(join(BENCH_FOLDER, "../demo/dist")),
    screenshot: { type: "string" },
    software: flag,
  },
});
if (!values.model || !values.photo || !values.prompt) {
  console.error(USAGE);
  process.exit(2);
}

const site = await serveFolder(values.site);
const hub = await startHub({ [ID]: values.model });
const browser = await launchChromium({ unsafe: false, software: values.software });
try {
  const page = await browser.newPage({ viewport: { width: 1120, height: 720 }, serviceWorkers: "block" });
  page.setDefaultTimeout(values.software ? 3_600_000 : 120_000);
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  /** Fails at once, with the page's own words, if it shows an error instead. */
  async function waitFor(selector: string): Promise<string> {
    const errors = page.locator(".callout.bad, .notice:has-text('picture')");
    const text = await page.locator(selector).or(errors).first().innerText();
    if (await errors.count()) throw new Error((await errors.allTextContents()).join("\n"));
    return text;
  }

  await page.goto(`${site.url}/?${new URLSearchParams({ hub: hub.url, model: ID })}`);
  console.error(await waitFor(values.software ? ".callout, .gpu-ready" : ".gpu-ready"));
  await page.getByText("Options").click();
  await page.getByLabel("Quantization").selectOption(values.quantization);
  await page.getByLabel("Kernels").selectOption(values.kernels);
  await button("Load model").click();
  console.error(await waitFor("#model-facts"));
  if (!(await button("Attach pictures").count())) throw new Error("This model cannot see pictures.");
  await button("Settings").click();
  await page.getByLabel("Temperature").fill(values.temperature);
  await page.getByLabel("Token limit").fill(values["max-tokens"]);
  await page.getByLabel("Picture detail").selectOption(values.detail);
  await button("Close").click();

  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Attach pictures").click()]);
  await chooser.setFiles(values.photo);
  await waitFor(".composer .pictures:not(:has(.pulsing))");
  for (const [index, prompt] of values.prompt.entries()) {
    await page.getByRole("textbox", { name: "Message" }).fill(prompt);
    await page.keyboard.press("Enter");
    console.error(await waitFor(`article:nth-of-type(${index + 1}) .figures`));
  }
  if (values.screenshot) await page.screenshot({ path: values.screenshot });

  // The page shows a reply as Markdown, and its export has the very text.
  const [download] = await Promise.all([page.waitForEvent("download"), button("Export all").click()]);
  const messages: { role: string; text: string }[] = JSON.parse(await readFile(await download.path(), "utf8"))
    .chats[0].messages;
  for (const { role, text } of messages) if (role === "assistant") console.log(JSON.stringify(text));
} finally {
  await Promise.all([browser.close(), hub.close(), site.close()]);
}
