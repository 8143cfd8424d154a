/** Image files at the limits of size, and every kind in Firefox, against Pillow's pixels. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { FIREFOX, launchFirefox } from "../support/firefox.ts";
import {
  compareInNode,
  differences,
  excess,
  filesIn,
  fixture,
  serveReader,
} from "./files/testing/readers.ts";

const folder = mkdtempSync(join(tmpdir(), "shaderlm-"));
beforeAll(() => {
  const script = join(import.meta.dirname, "files.py");
  execFileSync(process.env.SHADERLM_PYTHON ?? "python3", [script, "--large", folder]);
  expect(filesIn(folder)).toContain("48-megapixels.jpg");
});
afterAll(() => rmSync(folder, { recursive: true }));

async function compareIn(browser) {
  const site = await serveReader();
  onTestFinished(() => Promise.all([browser.close(), site.close()]));
  const page = await browser.newPage();
  await page.goto(site.url);
  return site.compareIn(page);
}

test("large files are exact in Node", async () => {
  expect(await differences(compareInNode, folder)).toEqual({});
});

test("large files are exact in Chromium", async () => {
  expect(await differences(await compareIn(await launchChromium([])), folder)).toEqual({});
});

test.skipIf(!FIREFOX)("Firefox reads every kind and size, and refuses a damaged PNG", async () => {
  const compare = await compareIn(await launchFirefox());
  // Firefox rounds 16 bits, inks and transparency otherwise, and repeats an AVIF's chroma samples.
  const known = { "plain.avif": 28, "16-bit-alpha.png": 3 };
  const allowed = (name: string) => known[name] ?? Number(/alpha|16-bit|cmyk|wide|four-tiles/.test(name));
  const found = { ...(await differences(compare)), ...(await differences(compare, folder)) };
  expect(excess(found, allowed)).toEqual({});
  const damaged = fixture("plain.png").fill(0, 630, 660);
  expect(await compare(damaged, fixture("plain.png.rgb"))).toMatch(/is a corrupt PNG file/);
});
