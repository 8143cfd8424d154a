/** e2e/reference/audio_files.py writes the fixtures. */
import { openAsBlob, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bytesOf, chunk, format, open, padded, refusal, samplesOf, wav } from "./testing/files.ts";

const FIXTURES = join(import.meta.dirname, "../../../../e2e/speech/files/fixtures/wav");
const BODY = bytesOf(Int16Array.of(16_384, -32_768, 0, 8192, -8192, 4096));
const SAMPLES = Float32Array.of(0.5, -1, 0, 0.25, -0.25, 0.125);
const DATA = chunk("data", BODY);
const LIST = chunk("LIST", Buffer.from("INFOodd"));

test.each(readdirSync(FIXTURES).filter((name) => name.endsWith(".wav")))(
  "%s gives ffmpeg's samples",
  async (name) => {
    const truth = new Float32Array(new Uint8Array(readFileSync(join(FIXTURES, `${name}.f32`))).buffer);
    expect(truth.length).toBeGreaterThan(100);
    expect(await samplesOf(await openAsBlob(join(FIXTURES, name)))).toEqual(truth);
  },
);

describe("layouts", () => {
  const id3 = (flags, bytes) =>
    Buffer.from([...Buffer.from("ID3"), 4, 0, flags, 0, 0, 1, 2, ...Array(bytes).fill(0)]);

  test.each([
    ["odd chunks on both sides", wav(LIST, format(), LIST, DATA, LIST)],
    ["the format after the data", wav(DATA, format())],
    ["an ID3 tag", new Blob([id3(0, 130), wav(format(), DATA)])],
    ["an ID3 tag with a footer", new Blob([id3(0x10, 140), wav(format(), DATA)])],
    ["a wrong name and type", new File([wav(format(), DATA)], "a.mp3", { type: "audio/mpeg" })],
    ["12 bits in 16", wav(format({ bits: 12, frameBytes: 2 }), DATA)],
    ...[0, 0x7fff_ffff, 0xffff_ffff].map((size) => [
      `a data size of ${size}`,
      wav(format(), chunk("data", BODY, size)),
    ]),
  ])("%s", async (_, file) => {
    expect(await samplesOf(file)).toEqual(SAMPLES);
  });

  test.each([24, 32])("24 bits in 32, with a stated width of %i", async (bits) => {
    const extension = [22, 24, 4, 0, 1, 0, 0, 0x10, 0x80, 0xaa00, 0x3800, 0x719b];
    const data = chunk("data", bytesOf(Int32Array.of(2 ** 30, -256)));
    const file = wav(format({ tag: 0xfffe, bits, frameBytes: 4, extension }), data);
    expect(await samplesOf(file)).toEqual(Float32Array.of(0.5, -(2 ** -23)));
  });

  test("RF64 takes the size of its data from its ds64 chunk", async () => {
    const file = new Blob([readFileSync(join(FIXTURES, "ffmpeg-rf64.wav")), LIST]);
    expect(await samplesOf(file)).toHaveLength(101);
  });

  test("a file with no frames is empty, even with a chunk after its data", async () => {
    for (const rest of [[], [LIST]])
      expect(
        await samplesOf(wav(format({ rate: 44_100 }), chunk("data", Buffer.alloc(0)), ...rest)),
      ).toHaveLength(0);
  });

  test("a stream that starts with silence is not taken for an empty file", async () => {
    expect(await samplesOf(wav(format(), chunk("data", Buffer.alloc(20), 0)))).toHaveLength(10);
  });

  test("a stream runs on past its placeholder size of 2 GiB", async () => {
    const header = wav(format({ rate: 48_000, channels: 2 }), chunk("data", BODY, 0x7fff_f000));
    expect((await open(padded(header, 44 + 2.5e9))).data.size).toBe(2.5e9);
  });
});

describe("damage", () => {
  const file = wav(format({ channels: 2 }), LIST, DATA);
  const headerBytes = file.size - BODY.length;

  test("a file that is cut within its data gives its whole frames", async () => {
    for (let bytes = 0; bytes < BODY.length; bytes++)
      expect(await samplesOf(file.slice(0, headerBytes + bytes))).toEqual(
        Float32Array.of(-0.25, 0.125).slice(0, Math.floor(bytes / 4)),
      );
  });

  test("a file that is cut within its header is refused", async () => {
    for (let bytes = 4; bytes < headerBytes; bytes++)
      await expect(open(file.slice(0, bytes))).rejects.toMatchObject(refusal(/ends within its header/));
  });

  test.each([
    [/0 channels/, format({ channels: 0 })],
    [/sample rate of 0 Hz/, format({ rate: 0 })],
    [/sample rate of 768001 Hz/, format({ rate: 768_001 })],
    [/1 x 0 bits/, format({ bits: 0 })],
    [/2 x 16 bits cannot take 3 bytes/, format({ channels: 2, frameBytes: 3 })],
    [/64-bit samples.*ffmpeg/, format({ bits: 64 })],
    [/only 16 bytes/, format({ tag: 0xfffe })],
    [/only 0 bytes/, chunk("fmt ", Buffer.alloc(0))],
    [/no "fmt " chunk/, LIST],
    [/over 256 chunks/, Buffer.alloc(2 ** 20, chunk("JUNK", Buffer.alloc(0)))],
  ])("a nonsense header is refused: %s", async (message, header) => {
    await expect(open(wav(header, DATA))).rejects.toMatchObject(refusal(message));
  });

  test("a Blob whose size has wrapped at 4 GiB is refused", async () => {
    const bytes = readFileSync(join(FIXTURES, "ffmpeg-rf64.wav"));
    // The high words of the file's size and of the data's.
    bytes[24] = bytes[32] = 1;
    await expect(open(new Blob([bytes]))).rejects.toMatchObject(refusal(/over 4 GiB/));
  });

  test("no damaged byte of a header gives any other kind of error", async () => {
    const bytes = readFileSync(join(FIXTURES, "ffmpeg-rf64.wav"));
    for (let at = 0; at < 120; at++)
      for (const value of [0, 3, 255])
        await samplesOf(new Blob([bytes.with(at, value)])).catch((error) =>
          expect(error).toMatchObject(refusal(/^"file"/)),
        );
  });
});
