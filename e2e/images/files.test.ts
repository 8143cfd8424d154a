/** Image files against Pillow's pixels, in Node and in Chromium. files.py writes the fixtures. */
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { listen } from "../support/loopback.ts";
import {
  compareInNode,
  dataUrl,
  differences,
  excess,
  fixture,
  serveReader,
} from "./files/testing/readers.ts";

/** A file with zeros in its compressed pixels, and its framing intact. */
function damaged(name: string) {
  const file = fixture(name);
  return [file.fill(0, file.length - 60, file.length - 24), fixture(`${name}.rgb`)] as const;
}

describe("Node", () => {
  test("every kind of file gives Pillow's pixels", async () => {
    // libheif rounds otherwise than libavif, and repeats the chroma samples that libavif interpolates.
    const allowed = (name: string) => (name === "plain.avif" ? 29 : name.endsWith(".avif") ? 1 : 0);
    expect(excess(await differences(compareInNode), allowed)).toEqual({});
  });

  test.each(["plain.jpg", "plain.png", "plain.avif"])("a damaged %s is an error", async (name) => {
    expect(await compareInNode(...damaged(name))).toMatch(/^invalid-request: image is a corrupt/);
  });
});

describe("Chromium", () => {
  let site, browser, page;
  beforeAll(async () => {
    [site, browser] = await Promise.all([serveReader(), launchChromium([])]);
    page = await browser.newPage();
    await page.goto(site.url);
    await page.evaluate(() => {
      self.read = (source) => reader.read(source, { name: "image", signal: new AbortController().signal });
      self.outcome = (source) =>
        read(source).then(
          ({ width }) => width,
          (error) => `${error.code}: ${error.message}`,
        );
    });
  });
  afterAll(() => Promise.all([browser.close(), site.close()]));

  test.each(["page", "worker"])("in a %s, every kind of file gives Pillow's pixels", async (place) => {
    const startWorker = () =>
      page.evaluate(() => void Object.assign(self, { worker: new Worker("/reader.js") }));
    const [scope] =
      place === "page" ? [page] : await Promise.all([page.waitForEvent("worker"), startWorker()]);
    await expect.poll(() => scope.evaluate(() => "compare" in self), { timeout: 60_000 }).toBe(true);
    // Chromium reads this AVIF's full-range alpha as limited-range. The others are rounding.
    const allowed = { "alpha.avif": 18, "alpha.webp": 1, "cmyk.jpg": 1 };
    expect(excess(await differences(site.compareIn(scope)), (name) => allowed[name] ?? 0)).toEqual({});
  });

  test.each(["plain.png", "plain.gif"])("a damaged %s is an error", async (name) => {
    expect(await site.compareIn(page)(...damaged(name))).toMatch(/^invalid-request: image is a corrupt/);
  });

  test("a bitmap lies over white, stays open, and is hashed by its size and pixels", async () => {
    const found = await page.evaluate(async () => {
      const bitmapOf = (width, ...rgba) =>
        createImageBitmap(new ImageData(Uint8ClampedArray.from(rgba), width));
      const pixels = [1, 2, 3, 255, 9, 9, 9, 0];
      const bitmaps = await Promise.all([
        ...[2, 2, 1].map((width) => bitmapOf(width, ...pixels)),
        bitmapOf(2, ...pixels.with(0, 2)),
      ]);
      const files = await Promise.all(bitmaps.map(read));
      const hashes = files.map(({ hash }) => hash.join());
      const { rgba } = await reader.decode(files[0]);
      return {
        rgba: [...rgba],
        width: bitmaps[0].width,
        firstAlike: hashes.map((hash) => hashes.indexOf(hash)),
      };
    });
    expect(found).toEqual({ rgba: [1, 2, 3, 255, 255, 255, 255, 255], width: 2, firstAlike: [0, 0, 2, 3] });
  });

  test("a bitmap that is wider than a canvas keeps every column", async () => {
    const isSame = await page.evaluate(async () => {
      const data = Uint8ClampedArray.from({ length: 20_000 * 2 * 4 }, (_, at) =>
        at % 4 === 3 ? 255 : at % 251,
      );
      const { contents } = await read(await createImageBitmap(new ImageData(data, 20_000)));
      return contents.rgba.join() === data.join();
    });
    expect(isSame).toBe(true);
  });

  test("addresses are fetched without cookies, and CORS and unreadable bitmaps are named", async () => {
    const cookies = [];
    const other = await listen(({ url, headers }, response) => {
      cookies.push(headers.cookie);
      response
        .writeHead(200, url === "/open" ? { "Access-Control-Allow-Origin": "*" } : {})
        .end(fixture("plain.png"));
    });
    onTestFinished(() => other.close());
    await page.context().addCookies([{ name: "login", value: "1", url: other.url }]);
    const found = await page.evaluate(
      async ([origin, url]) => {
        const blobUrl = URL.createObjectURL(new Blob([(await read(url)).contents]));
        const fetched = await Promise.all(
          [`${origin}/open`, blobUrl, `${origin}/shut?key=secret`].map(outcome),
        );
        URL.revokeObjectURL(blobUrl);
        const image = Object.assign(new Image(), { src: `${origin}/shut` });
        await image.decode();
        const [tainted, closed] = await Promise.all([image, image].map((each) => createImageBitmap(each)));
        closed.close();
        const huge = await createImageBitmap(new ImageData(1, 32_769));
        return [...fetched, ...(await Promise.all([blobUrl, tainted, closed, huge].map(outcome)))];
      },
      [other.url, dataUrl(fixture("plain.png"))],
    );
    const refusals = [
      /shut: .*CORS/,
      /revoked/,
      /another origin without CORS/,
      /closed ImageBitmap/,
      /32768 a side/,
    ];
    expect(found).toEqual([
      19,
      19,
      ...refusals.map(({ source }) => expect.stringMatching(`^invalid-request: image .*${source}`)),
    ]);
    // Only the page's own image element sends the cookie.
    expect(cookies).toEqual([undefined, undefined, "login=1"]);
  });
});
