import { mkdtempSync, openAsBlob, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { recordingOf, SAMPLE_RATE } from "./recording.ts";
import { bytesOf, chunk, format, open, padded, refusal, samplesOf, wav } from "./testing/files.ts";

const RATES = [1000, 8000, 11_025, 15_999, 16_001, 22_050, 44_100, 44_101, 48_000, 96_000, 767_999, 768_000];

const wave = (hertz, rate, length) =>
  Float32Array.from({ length }, (_, at) => Math.sin((2 * Math.PI * hertz * at) / rate + 1));

/** The largest distance, in dB, of a resampled tone from the exact one times `gain`, away from its ends. */
async function toneError(hertz, sampleRate, gain) {
  const length = Math.ceil(160 * Math.max(1, sampleRate / SAMPLE_RATE));
  const found = await samplesOf({ samples: wave(hertz, sampleRate, length), sampleRate });
  const exact = wave(hertz, SAMPLE_RATE, found.length);
  const errors = found.map((sample, at) => Math.abs(sample - gain * exact[at]));
  return 20 * Math.log10(Math.max(...errors.subarray(found.length / 4, (3 * found.length) / 4)));
}

describe.each(RATES)("from %i Hz", (sampleRate) => {
  const lowerRate = Math.min(sampleRate, SAMPLE_RATE);

  test("a tone keeps its level and its timing, and gains no images", async () => {
    for (const hertz of [0, 100, 1000, 3400, 6000, 6700])
      expect(await toneError((hertz * lowerRate) / SAMPLE_RATE, sampleRate, 1)).toBeLessThan(-65);
    // Within 0.3 dB.
    expect(await toneError((7000 * lowerRate) / SAMPLE_RATE, sampleRate, 1)).toBeLessThan(-29.4);
  });

  test("a sample does not depend on its range", async () => {
    // Long enough to be resampled in two pieces, at the higher rates.
    const samples = wave(313, sampleRate, Math.min(300_000, 7 * sampleRate));
    const { length, read } = recordingOf(await open({ samples, sampleRate }));
    expect(length).toBe(Math.ceil((samples.length * SAMPLE_RATE) / sampleRate));
    const whole = await read(0, length);
    for (const [start, end] of [
      [0, 0],
      [0, 1],
      [7, 338],
      [1001, length - 3],
      [length - 5, length],
      [length, length],
    ])
      expect(Buffer.compare(bytesOf(await read(start, end)), bytesOf(whole.slice(start, end)))).toBe(0);
  });
});

test.each(RATES.filter((rate) => rate > SAMPLE_RATE))("from %i Hz, nothing aliases", async (sampleRate) => {
  for (let hertz = 8000; hertz < sampleRate / 2; hertz += 20 + (hertz - 8000) / 4)
    expect(await toneError(hertz, sampleRate, 0)).toBeLessThan(-70);
});

test("the audio has silence on both sides", async () => {
  const samples = wave(500, 48_000, 300);
  const surrounded = new Float32Array(900);
  surrounded.set(samples, 300);
  expect(await samplesOf({ samples, sampleRate: 48_000 })).toEqual(
    (await samplesOf({ samples: surrounded, sampleRate: 48_000 })).slice(100, 200),
  );
});

test("16 kHz passes through exactly, as a copy", async () => {
  const samples = wave(7900, SAMPLE_RATE, 100).subarray(10);
  const found = await recordingOf(await open({ samples, sampleRate: SAMPLE_RATE })).read(5, 50);
  expect(found).toEqual(samples.slice(5, 50));
  expect(found.buffer).not.toBe(samples.buffer);
});

test("a wide file is read in bounded pieces, and only around the range", async () => {
  const header = wav(format({ rate: 768_000, channels: 64 }), chunk("data", Buffer.alloc(0)));
  const pcm = await open(padded(header, 1e9));
  const slice = vi.spyOn(pcm.data, "slice");
  await recordingOf(pcm).read(100_000, 101_600);
  const sizes = slice.mock.calls.map(([start, end]) => end - start);
  expect(Math.max(...sizes)).toBe(4 * 2 ** 20);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(1.05 * 76_800 * 128);
});

test("a file that takes several reads keeps every frame in its place", async () => {
  const frames = Int16Array.from({ length: 10_000 * 512 }, (_, at) => at >> 9);
  expect(await samplesOf(wav(format({ channels: 512 }), chunk("data", bytesOf(frames))))).toEqual(
    Float32Array.from({ length: 10_000 }, (_, at) => at / 32_768),
  );
});

test.each([
  [Number.NaN, /sample of NaN at 0\.50 s.* -1 to 1\.$/],
  [-Infinity, /sample of -Infinity/],
  [12_345, /sample of 12345 .*divide them by 32768/],
])("a sample of %d is refused", async (value, message) => {
  for (const rate of [SAMPLE_RATE, 8000]) {
    const samples = new Float32Array(rate).fill(1.5).with(rate / 2, value);
    const file = wav(format({ tag: 3, bits: 32, rate }), chunk("data", bytesOf(samples)));
    for (const each of [file, { samples, sampleRate: rate }])
      await expect(samplesOf(each)).rejects.toMatchObject(refusal(message));
  }
});

test("a file that changes on disk is refused", async () => {
  const folder = mkdtempSync(join(tmpdir(), "shaderlm-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, "speech.wav");
  writeFileSync(path, Buffer.from(await wav(format(), chunk("data", Buffer.alloc(100))).arrayBuffer()));
  const recording = recordingOf(await open(await openAsBlob(path)));
  writeFileSync(path, "changed");
  await expect(recording.read(0, 50)).rejects.toMatchObject(refusal(/moved or changed/));
});

test("samples whose buffer was transferred away are refused", async () => {
  const samples = new Float32Array(100);
  const recording = recordingOf(await open({ samples, sampleRate: SAMPLE_RATE }));
  structuredClone(samples, { transfer: [samples.buffer] });
  await expect(recording.read(0, 100)).rejects.toMatchObject(refusal(/transferred/));
});
