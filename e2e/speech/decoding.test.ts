/** Compressed audio through Chromium's decoders. e2e/reference/audio_files.py writes the fixtures. */
import { join } from "node:path";
import { buildSync } from "esbuild";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { findFile, listen, pathOf, sendFile } from "../support/loopback.ts";

const FIXTURES = "/files/fixtures/compressed";
/** From this size, a file is asked for its duration before it is decoded. */
const PROBED_BYTES = 8 * 2 ** 20;
const TOO_LONG = /^invalid-request: "file" is 61 minutes long, over the limit of 60 minutes.*ffmpeg/;
const UNDECODABLE = /^invalid-request: "file" is not audio that this browser can decode/;

const SCRIPT = `import { openAudio } from "./open.ts";
  import { recordingOf } from "./recording.ts";
  self.violations = [];
  self.addEventListener("securitypolicyviolation", (event) => violations.push(event.effectiveDirective));
  self.decodes = 0;
  if (self.document) {
    const { decodeAudioData } = BaseAudioContext.prototype;
    BaseAudioContext.prototype.decodeAudioData = function (bytes) {
      decodes++;
      self.onDecode?.();
      return decodeAudioData.call(this, bytes);
    };
  }
  self.samplesOf = (file, signal = new AbortController().signal) =>
    openAudio(file, signal)
      .then(recordingOf)
      .then(async ({ read, length }) => [...(await read(0, length))])
      .catch((error) => error.code + ": " + error.message);
  self.read = async (path, padding = 0) =>
    samplesOf(new Blob([await (await fetch(path)).blob(), new Uint8Array(padding)]));`;

let site, browser;
beforeAll(async () => {
  const resolveDir = join(import.meta.dirname, "../../src/tasks/transcribe/audio");
  const [script] = buildSync({
    stdin: { contents: SCRIPT, resolveDir },
    bundle: true,
    write: false,
  }).outputFiles;
  site = await listen((request, response) => {
    const path = pathOf(request);
    const file = findFile(import.meta.dirname, path);
    if (file) return sendFile(request, response, file);
    if (path === "/audio.js")
      return response.writeHead(200, { "Content-Type": "text/javascript" }).end(script.text);
    const policy = `default-src 'self'${path === "/media-allowed" ? "; media-src blob:" : ""}`;
    response
      .writeHead(200, { "Content-Type": "text/html", "Content-Security-Policy": policy })
      .end(`<!doctype html><script src="/audio.js"></script>`);
  });
  browser = await launchChromium([]);
});
afterAll(() => Promise.all([browser.close(), site.close()]));

async function openPage(path = "/") {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  await page.goto(site.url + path);
  return page;
}

const read = (scope, path, padding = 0) => scope.evaluate((given) => self.read(...given), [path, padding]);

/** Over a tenth of a second, which holds whole cycles of each tone. */
function amplitude(samples, hertz) {
  const part = (wave) =>
    samples
      .slice(1600, 3200)
      .reduce((sum, sample, at) => sum + sample * wave((2 * Math.PI * hertz * at) / 16_000), 0);
  return Math.hypot(part(Math.sin), part(Math.cos)) / 800;
}

test.each(["tones.mp3", "tones.ogg", "tones.webm", "tones.flac", "tones.m4a", "tones-mp3.wav"])(
  "%s gives the mean of its channels at 16 kHz, within a strict policy",
  async (name) => {
    const page = await openPage();
    const samples = await read(page, `${FIXTURES}/${name}`);
    expect(samples).toBeInstanceOf(Array);
    // Some codecs pad their last frame.
    expect(samples.length).toBeGreaterThan(3990);
    expect(samples.length).toBeLessThan(4800);
    expect(Math.abs(amplitude(samples, 440) - 0.3)).toBeLessThan(0.02);
    expect(Math.abs(amplitude(samples, 1000) - 0.1)).toBeLessThan(0.02);
    expect(await page.evaluate(() => violations)).toEqual([]);
  },
);

test("what the browser cannot decode is refused", async () => {
  const page = await openPage("/media-allowed");
  expect(await read(page, "/audio.js")).toMatch(UNDECODABLE);
  expect(await read(page, "/audio.js", PROBED_BYTES)).toMatch(UNDECODABLE);
  expect(await read(page, `${FIXTURES}/tones-adpcm.wav`)).toMatch(UNDECODABLE);
});

test("a worker reads WAV as a page does, without Web Audio, and names the remedy for the rest", async () => {
  const page = await openPage();
  const [worker] = await Promise.all([
    page.waitForEvent("worker"),
    page.evaluate(() => void Object.assign(self, { worker: new Worker("/audio.js") })),
  ]);
  await expect.poll(() => worker.evaluate(() => "read" in self), { timeout: 60_000 }).toBe(true);
  const samples = await read(worker, "/files/fixtures/wav/sox-s24.wav");
  expect(samples).toHaveLength(101);
  expect(await read(page, "/files/fixtures/wav/sox-s24.wav")).toEqual(samples);
  expect(await page.evaluate(() => decodes)).toBe(0);
  expect(await read(worker, `${FIXTURES}/tones.mp3`)).toMatch(/only PCM WAV is read.*ffmpeg/);
});

test("a large file that is too long, or too large, is refused before it is decoded", async () => {
  const page = await openPage("/media-allowed");
  expect(await read(page, `${FIXTURES}/61-minutes.flac`, PROBED_BYTES)).toMatch(TOO_LONG);
  const huge = () => samplesOf(new Blob(Array(513).fill(new Blob([new Uint8Array(2 ** 20)]))));
  expect(await page.evaluate(huge)).toMatch(/over the limit of 512 MiB/);
  expect(await page.evaluate(() => decodes)).toBe(0);
});

test("a small file that is too long is refused once it is decoded", async () => {
  expect(await read(await openPage(), `${FIXTURES}/61-minutes.flac`)).toMatch(TOO_LONG);
});

test("a large file is decoded when its duration is not stated, is blocked, or never comes", async () => {
  const readLarge = (page) => read(page, `${FIXTURES}/tones.webm`, PROBED_BYTES);
  const [allowed, strict] = [await openPage("/media-allowed"), await openPage()];
  expect(await readLarge(allowed)).toBeInstanceOf(Array);
  expect(await readLarge(strict)).toBeInstanceOf(Array);
  await expect.poll(() => strict.evaluate(() => violations)).toEqual(["media-src"]);
  await allowed.evaluate(() => void Object.defineProperty(HTMLMediaElement.prototype, "src", { set() {} }));
  expect(await readLarge(allowed)).toBeInstanceOf(Array);
});

test("an abort ends the wait for the decoder", async () => {
  const outcome = await (await openPage()).evaluate(async (path) => {
    const controller = new AbortController();
    self.onDecode = () => controller.abort({ code: "aborted", message: "stop" });
    return samplesOf(await (await fetch(path)).blob(), controller.signal);
  }, `${FIXTURES}/tones.mp3`);
  expect(outcome).toBe("aborted: stop");
});
