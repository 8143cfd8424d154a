import { Readable } from "node:stream";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { MAX_SECONDS, openAudio } from "./open.ts";
import { chunk, format, open, padded, refusal, wav } from "./testing/files.ts";

const samples = new Float32Array(4);
const EMPTY_DATA = chunk("data", Buffer.alloc(0));

test("samples in shared memory are copied, so that any port can carry them", async () => {
  const { data } = await open({
    samples: new Float32Array(new SharedArrayBuffer(8)).fill(1),
    sampleRate: 8000,
  });
  expect([data, data.buffer instanceof ArrayBuffer]).toEqual([Float32Array.of(1, 1), true]);
});

test("samples are not copied, and their rate is rounded", async () => {
  const pcm = await open({ samples, sampleRate: 22_050.4 });
  expect(pcm).toEqual({ data: samples, encoding: "f32", channels: 1, sampleRate: 22_050 });
  expect(pcm.data).toBe(samples);
});

test("samples may come from another realm", async () => {
  expect(
    (await open(runInNewContext("({ samples: new Float32Array(3), sampleRate: 8000 })"))).data,
  ).toHaveLength(3);
});

test.each([
  [/must be a Blob.*missing/, undefined],
  [/fs\.openAsBlob/, "speech.wav"],
  [/fs\.openAsBlob/, Readable.from([])],
  [/new Blob\(\[bytes\]\)/, new ArrayBuffer(8)],
  [/new Blob\(\[bytes\]\)/, Buffer.alloc(8)],
  [/await it/, Promise.resolve()],
  [/with their rate/, samples],
  [/"samples" in "file" must be a Float32Array/, { samples: new Int16Array(4), sampleRate: 16_000 }],
  [/"sampleRate" .* is missing/, { samples }],
  [/from 1000 to 768000, but is 16\./, { samples, sampleRate: 16 }],
  [/but is NaN/, { samples, sampleRate: Number.NaN }],
  [/"channels" .* except as 1/, { samples, sampleRate: 16_000, channels: 2 }],
  [/0 bytes/, new Blob([])],
  [/not a WAV file.*ffmpeg -i FILE -ar 16000 -ac 1 out\.wav/, new Blob(["OggS"])],
  [/not a WAV file/, new Blob(["RIFF....WEBPVP8 "])],
  [/not a WAV file/, new Blob(["ID3\x04\0\0\x7f\x7f\x7f\x7f"])],
  [/big-endian WAV.*ffmpeg/, new Blob(["RIFX....WAVEfmt "])],
  [/compressed with IMA ADPCM.*ffmpeg/, wav(format({ tag: 17, bits: 4, frameBytes: 256 }), EMPTY_DATA)],
])("a refusal says what to pass: %s", async (message, file) => {
  await expect(open(file)).rejects.toMatchObject(refusal(message));
});

test("four hours are the most", async () => {
  const header = wav(format({ rate: 1000, bits: 8 }), EMPTY_DATA);
  const frames = MAX_SECONDS * 1000;
  const tooLong = refusal(/241 minutes long, over the limit of 240/);
  expect((await open(padded(header, header.size + frames))).data.size).toBe(frames);
  await expect(open(padded(header, header.size + frames + 1))).rejects.toMatchObject(tooLong);
  await expect(open({ samples: new Float32Array(frames + 1), sampleRate: 1000 })).rejects.toMatchObject(
    tooLong,
  );
});

test("an abort gives its reason", async () => {
  const controller = new AbortController();
  const opening = openAudio(wav(format(), EMPTY_DATA), controller.signal);
  controller.abort("stop");
  await expect(opening).rejects.toBe("stop");
});
