/** What is read and what is refused. The pixels are held against Pillow's in e2e/images/files.test.ts. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  dataUrl,
  FIXTURES,
  filesIn,
  fixture,
  REQUEST,
} from "../../../../../e2e/images/files/testing/readers.ts";
import { listen } from "../../../../../e2e/support/loopback.ts";
import { readHeader } from "./header.ts";
import { MAX_FILE_BYTES } from "./limits.ts";
import { nodeImages } from "./node-images.ts";

const PNG = fixture("plain.png");
const BASE64 = PNG.toString("base64");
const HASH = new Uint8Array(createHash("sha256").update(PNG).digest());

const read = (source, request = {}) => nodeImages().read(source, { ...REQUEST, ...request });
const blobOf = (text: string) => new Blob([Buffer.from(text, "latin1")]);

async function refusalOf(reading: Promise<unknown>): Promise<string> {
  const error = await reading.catch((error) => error);
  expect(error).toMatchObject({ code: "invalid-request", message: expect.stringMatching(/^image .*\.$/) });
  expect(`${error.message} ${error.cause}`).not.toContain("secret");
  return error.message;
}

test.each([
  ["a Blob", new Blob([PNG], { type: "text/plain" })],
  ["a wrong media type", `data:image/jpeg;base64,${BASE64}`],
  ["no media type", `data:;base64,${BASE64}`],
  ["no word of base64", `data:image/png,${BASE64}`],
  [
    "capitals and whitespace",
    ` DATA:image/png;charset=utf-8; BASE64, ${BASE64.replace(/.{76}/g, "$&\r\n")}\n`,
  ],
  ["the URL-safe alphabet", `data:image/png;base64,${PNG.toString("base64url")}`],
  ["escaped base64", `data:image/png;base64,${encodeURIComponent(BASE64)}`],
  ["escaped bytes", `data:image/png,${PNG.toString("hex").replace(/../g, "%$&")}`],
])("%s gives the file and its hash", async (_, source) => {
  expect(await read(source)).toEqual({
    name: "image",
    hash: HASH,
    width: 19,
    height: 13,
    contents: new Uint8Array(PNG),
  });
});

test.each([
  ["data:image/png;base64", "without a comma"],
  ["data:image/png;base64,", "is empty"],
  ["data:image/png;base64,b'iVBO'", `the character "'"`],
  ["data:image/png;base64,iVBOR", "cut short"],
  ["data:image/png;base64,data:image/png;base64,iVBO", "twice"],
  ["data:image/svg+xml;utf8,<svg width='100%'/>", "an SVG drawing"],
  [fixture("plain.jpg").toString("base64"), "bare base64"],
  ["photo.jpg", "not an absolute address"],
  ["/photos/cat.jpg?secret", "not an absolute address"],
  ["C:\\photos\\cat.jpg", "not an absolute address"],
  ["", "not an absolute address"],
  ["file:///photos/cat.jpg", "scheme file:"],
  ["http://[?secret", "not a valid address"],
])("text %# is refused", async (url, reason) => {
  expect(await refusalOf(read(url))).toContain(reason);
});

test.each([
  ["HEIC", "\0\0\0\x18ftypheic\0\0\0\0mif1heic"],
  ["a video", "\0\0\0\x18ftypmp42\0\0\0\0isom"],
  ["TIFF", "II*\0\x08\0\0\0"],
  ["BMP", "BM\x46\0\0\0\0\0\0\0\x36\0"],
  ["PDF", "%PDF-1.7"],
  ["JPEG XL", "\xff\x0a\xfa"],
  ["ICO", "\0\0\x01\0\x01\0\x10\x10"],
  ["SVG", `\xef\xbb\xbf<?xml version="1.0"?>\n<!-- logo -->\n<svg xmlns="">`],
  ["HTML", "\n<!DOCTYPE html><body><svg >"],
  ["not a JPEG, PNG, WebP, GIF or AVIF", "Dear all,"],
])("%s is named", async (name, start) => {
  expect(await refusalOf(read(blobOf(start)))).toContain(name);
});

test.each([
  "plain.jpg",
  "progressive.jpg",
  "thumbnail.jpg",
  "plain.png",
  "alpha.webp",
  "plain.gif",
  "plain.avif",
])("%s is refused wherever it is cut", async (name) => {
  const file = fixture(name);
  // Only a GIF's first frame counts, so its last byte may go.
  const lengths = Array.from({ length: file.length - Number(name.endsWith(".gif")) }, (_, length) => length);
  for (const length of lengths)
    expect(() => readHeader(file.subarray(0, length)), `${length}`).toThrow(/^is /);
  expect(await refusalOf(read(dataUrl(file.subarray(0, -20))))).toContain("is a cut or corrupt");
});

test("a header with any byte changed is read or refused", () => {
  const failures = [];
  for (const name of filesIn(FIXTURES).filter((each) => /^(exif-6|alpha)\./.test(each))) {
    const file = fixture(name);
    for (let at = 0; at < Math.min(file.length, 300); at++)
      for (const byte of [0, 1, 255]) {
        try {
          readHeader(Uint8Array.from(file).fill(byte, at, at + 1));
        } catch (error) {
          failures.push(error.constructor.name);
        }
      }
  }
  expect(new Set(failures)).toEqual(new Set(["BadImage"]));
});

test("an AVIF may end in bytes that are no boxes, but not in a cut box of its own", async () => {
  const endingIn = (tail) => read(new Blob([fixture("plain.avif"), blobOf(tail)]));
  for (const tail of ["trailing bytes here", "\0\0\0\x02junk", "\0\0\0\x01junk"])
    expect(await nodeImages().decode(await endingIn(tail))).toMatchObject({ width: 19, height: 13 });
  expect(await refusalOf(endingIn("\0\0\0\x20mdat"))).toContain("is a cut or corrupt");
});

test("a chunk of zeros ends the walk", () => {
  const webp = Buffer.concat([fixture("plain.webp"), Buffer.alloc(8)]);
  webp.writeUint32LE(webp.length - 8, 4);
  for (const file of [webp, Buffer.concat([PNG.subarray(0, -12), Buffer.alloc(12), PNG.subarray(-12)])])
    expect(() => readHeader(file)).toThrow("is a cut or corrupt");
});

test.each([
  ["plain.gif", 30, 20],
  ["plain.gif", 640, 480],
  ["alpha.gif", 640, 480],
])("the frame of %s lies on its screen of %i x %i, as in Pillow", async (name, width, height) => {
  const file = fixture(name);
  file.writeUint16LE(height, file.writeUint16LE(width, 6));
  const [left, top] = [2, 3];
  file.writeUint16LE(top, file.writeUint16LE(left, file.indexOf("2c0000000013000d00", "hex") + 1));
  const margin = name === "alpha.gif" ? Buffer.of(255) : file.subarray(13, 16);
  const [expected, frame] = [Buffer.alloc(width * height * 3, margin), fixture(`${name}.rgb`).subarray(8)];
  for (let y = 0; y < 13; y++) frame.copy(expected, ((top + y) * width + left) * 3, y * 57, (y + 1) * 57);
  const { rgba, ...size } = await nodeImages().decode(await read(new Blob([file])));
  expect(size).toEqual({ width, height });
  expect(expected.equals(rgba.filter((_, at) => at % 4 < 3))).toBe(true);
});

describe("limits", () => {
  const resized = {
    "plain.png": (file, width, height) => file.writeUint32BE(height, file.writeUint32BE(width, 16)),
    "plain.jpg": (file, width, height) =>
      file.writeUint16BE(width, file.writeUint16BE(height, file.indexOf("ffc0", "hex") + 5)),
    "plain.gif": (file, width, height) => file.writeUint16LE(height, file.writeUint16LE(width, 6)),
    "alpha.webp": (file, width, height) =>
      file.writeUintLE(height - 1, file.writeUintLE(width - 1, 24, 3), 3),
    "plain.avif": (file, width, height) =>
      file.writeUint32BE(height, file.writeUint32BE(width, file.indexOf("ispe") + 8)),
  };

  test.each(Object.keys(resized))("the size of %s is held from its header", async (name) => {
    const readAs = (width, height) => {
      const file = fixture(name);
      resized[name](file, width, height);
      return read(new Blob([file]));
    };
    expect(await readAs(32_768, 2048)).toMatchObject({ width: 32_768, height: 2048 });
    expect(await refusalOf(readAs(32_768, 2049))).toContain(
      "32768 x 2049 pixels, over the limit of 67108864",
    );
    expect(await refusalOf(readAs(20, 32_769))).toContain("32768 a side");
  });

  test("a large or unreadable Blob is refused", async () => {
    const arrayBuffer = () => Promise.reject(new DOMException("", "NotReadableError"));
    expect(await refusalOf(read({ size: MAX_FILE_BYTES + 1, arrayBuffer }))).toContain("64 MiB");
    expect(await refusalOf(read({ size: MAX_FILE_BYTES, arrayBuffer }))).toContain("could not be read");
  });

  test("a large data: URL is refused", async () => {
    expect(await refusalOf(read(dataUrl(Buffer.alloc(MAX_FILE_BYTES + 1))))).toContain("64 MiB");
  });
});

describe("addresses", () => {
  async function serve(handler) {
    const server = await listen(handler);
    onTestFinished(() => server.close());
    return `${server.url}/photo?key=secret`;
  }

  test("a redirect is followed", async () => {
    const url = await serve(({ url }, response) =>
      url === "/moved" ? response.end(PNG) : response.writeHead(302, { location: "/moved" }).end(),
    );
    expect((await read(url)).hash).toEqual(HASH);
  });

  test.each([
    ["/photo: the server answered HTTP 404", (response) => response.writeHead(404).end()],
    ["is an HTML page", (response) => response.end("<html><title>Log in</title>")],
    [
      "64 MiB",
      (response) => response.writeHead(200, { "content-length": MAX_FILE_BYTES + 1 }).flushHeaders(),
    ],
    ["the connection broke", (response) => response.write(PNG, () => response.socket.end())],
    ["the request failed (UND_ERR_SOCKET)", (response) => response.socket.end()],
    [
      "redirect count exceeded",
      (response) => response.writeHead(302, { location: "/photo?key=secret" }).end(),
    ],
  ])("%s", async (reason, answer) => {
    expect(await refusalOf(read(await serve((_, response) => answer(response))))).toContain(reason);
  });

  test("an endless body is stopped at the limit", async () => {
    let closed;
    const url = await serve((_, response) => {
      closed = once(response, "close");
      const write = () => response.write(Buffer.alloc(2 ** 20));
      response.on("drain", write).emit("drain");
    });
    expect(await refusalOf(read(url))).toContain("64 MiB");
    await closed;
  });

  test("a stalled download ends by the caller's abort, or by the timeout", async () => {
    const [caller, timer] = [new AbortController(), new AbortController()];
    const stallThen = (act) => serve((_, response) => response.write(PNG, act));
    await expect(read(await stallThen(() => caller.abort("enough")), { signal: caller.signal })).rejects.toBe(
      "enough",
    );
    vi.spyOn(AbortSignal, "timeout").mockReturnValueOnce(timer.signal);
    expect(await refusalOf(read(await stallThen(() => timer.abort())))).toContain("over 60 seconds");
  });

  test("no request is made with a password, or where addresses are refused", async () => {
    const handler = vi.fn();
    const url = await serve(handler);
    expect(await refusalOf(read(url.replace("//", "//me:secret@")))).toContain("password");
    const reader = nodeImages({ addressRefusal: "Not here." });
    expect(await refusalOf(reader.read(url, REQUEST))).toBe("image is an address. Not here.");
    expect((await reader.read(dataUrl(PNG), REQUEST)).hash).toEqual(HASH);
    expect(handler).not.toHaveBeenCalled();
  });
});

test("without sharp, the error gives the remedy", async () => {
  vi.doMock("sharp", () => Promise.reject(new Error("Cannot find package")));
  onTestFinished(() => vi.doUnmock("sharp"));
  expect(await refusalOf(nodeImages().decode(await read(new Blob([PNG]))))).toContain("npm install");
});
