/** Transcription in Node, with the tiny Whisper that recites its script. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import OpenAI from "openai";
import { createEngine, inspectModel } from "shaderlm";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { noise } from "../../kernels/testing/random.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { bytesOf, chunk, format, wav } from "../../src/tasks/transcribe/audio/testing/files.ts";
import { readFixture } from "../accuracy/fixtures.ts";
import { copyTensor, renameTensors } from "../accuracy/safetensors.ts";
import { changedCopy } from "../support/copies.ts";
import {
  audioOf,
  expectHeard,
  failure,
  folderOf,
  LONG,
  OPTIONS,
  RECITER,
  referenceOf,
  SHORT,
  samplesOf,
  textOf,
} from "./testing/tiny.ts";

const { cases } = referenceOf("multilingual");
const engine = await createEngine(RECITER, OPTIONS);
afterAll(() => engine.dispose());
const { create } = engine.audio.transcriptions;
const hear = (body, options, { audio } = engine) =>
  audio.transcriptions.create({ ...body, response_format: "verbose_json" }, options);

async function engineFor(source, options) {
  const own = await createEngine(source, { ...OPTIONS, ...options });
  onTestFinished(() => own.dispose());
  return own;
}

async function chunksOf(stream) {
  const chunks = [];
  for await (const each of await stream) chunks.push(each);
  return chunks;
}

describe("as transformers", () => {
  test("a recording of three windows, the second from where the first was cut off", async () => {
    const onProgress = vi.fn();
    const reply = await hear({ file: LONG }, { onProgress });
    expectHeard(reply, cases.long);
    expect(reply).toMatchObject({
      task: "transcribe",
      language: "english",
      duration: 7.1,
      usage: { type: "duration", seconds: 8 },
    });
    expect(reply.segments.map(({ id, seek }) => [id, seek])).toEqual(
      [0, 0, 240, 540, 540].map((seek, id) => [id, seek]),
    );
    expect(await engine.detokenize(reply.segments[1].tokens)).toBe("<|1.20|> Dashwood<|2.40|>");
    expect(reply.segments[2]).toMatchObject({
      temperature: 0,
      compression_ratio: 11 / deflateSync("had leisure").length,
    });
    expect(reply.segments[2].no_speech_prob).toBeLessThan(0.05);
    expect(onProgress.mock.calls.flat()).toEqual(
      [0, 2.4, 5.4, 7.1].map((seconds) => ({ seconds, totalSeconds: 7.1 })),
    );
  });

  test("the language is detected, or given", async () => {
    const detected = await hear({ file: SHORT, language: "" });
    expectHeard(detected, cases.detected);
    expect(detected.language).toBe("german");
    expectHeard(await hear({ file: SHORT, language: "en-GB" }), cases.english);
  });

  test("a translation", async () => {
    const reply = await engine.audio.translations.create({ file: SHORT, response_format: "verbose_json" });
    expectHeard(reply, cases.translated);
    expect(reply).toMatchObject({ task: "translate", language: "german" });
  });

  test("a prompt", async () => expectHeard(await hear({ file: SHORT, prompt: "Jane\n" }), cases.prompted));
});

describe("Whisper's rules", () => {
  test("text that repeats is tried again at higher temperatures, the same way each time", async () => {
    expect(textOf(cases.looping)).toMatch(/^(la ){20}/);
    const file = audioOf(samplesOf("0930").subarray(0, 48_000));
    const reply = await hear({ file });
    expect(reply.text).toBe("He might.");
    expect(reply.segments[0].temperature).toBeGreaterThan(0);
    expect(await hear({ file })).toEqual(reply);
  });

  test("the caller's temperature is the first to be tried", async () => {
    const { segments } = await hear({ file: LONG, temperature: 0.1 });
    expect(new Set(segments.map(({ temperature }) => temperature))).toEqual(new Set([0.1]));
  });

  test("a window of noise is skipped, and does not set the language", async () => {
    const hiss = new Float32Array(48_000).map((_, index) => 0.08 * noise(1, index));
    expect(await hear({ file: audioOf(hiss) })).toMatchObject({ text: "", segments: [], language: "" });
    const reply = await hear({
      file: audioOf(Float32Array.from([...hiss, ...samplesOf("0880"), ...new Float32Array(160)])),
    });
    expect(reply).toMatchObject({
      text: textOf(cases.detected),
      language: "german",
      segments: [{ start: 3 }, { end: 5.8 }],
    });
  });

  test.for([
    ["no samples", new Float32Array()],
    ["less than a frame", Float32Array.of(0.5, -0.5)],
    ["silence", new Float32Array(60_000)],
    ["a click", new Float32Array(20_000).fill(0.9, 9000, 9100)],
    ["an offset with dither", new Float32Array(50_000).map((_, index) => 0.1 + 1e-4 * noise(1, index))],
  ])("%s gives no text", async ([, samples]) => {
    expect(await create({ file: audioOf(samples) })).toMatchObject({ text: "" });
    expect(await chunksOf(create({ file: audioOf(samples), stream: true }))).toEqual([
      { type: "transcript.text.done", text: "" },
    ]);
  });

  test("an abort from another task stops a run of silent windows", async () => {
    const controller = new AbortController();
    const onProgress = ({ seconds }) => seconds > 0 && setImmediate(() => controller.abort("enough"));
    const file = audioOf(new Float32Array(4 * 48_000));
    await expect(create({ file }, { signal: controller.signal, onProgress })).rejects.toBe("enough");
  });

  test("minutes of audio are read a window at a time, and times count from its start", {
    tags: "large",
  }, async () => {
    const samples = new Float32Array(16_000 * 153);
    samples.set(samplesOf("0880"), 16_000 * 150);
    const file = wav(format({ tag: 3, bits: 32 }), chunk("data", bytesOf(samples)));
    const read = vi.spyOn(Blob.prototype, "arrayBuffer");
    onTestFinished(() => read.mockRestore());
    const { segments } = await hear({ file });
    expect(segments.slice(-2)).toMatchObject([{ start: 150, text: " Er war" }, { end: 152.8 }]);
    expect(Math.max(...read.mock.contexts.map(({ size }) => size))).toBeLessThan(4 * 50_000);
  });
});

test("a file's rate, channels and sample format do not change its words", async () => {
  const samples = samplesOf("0880");
  // Band-limited interpolation, by the textbook's sum.
  const sampleAt = (time) => {
    let sum = 0;
    for (let at = Math.ceil(time - 40); at < time + 40; at++) {
      const angle = Math.PI * (at - time) || 1e-9;
      sum += ((samples[at] ?? 0) * Math.sin(angle) * Math.cos(angle / 80) ** 2) / angle;
    }
    return sum;
  };
  const at = (rate) =>
    new Float32Array(Math.floor((samples.length * rate) / 16_000)).map((_, i) =>
      sampleAt((i * 16_000) / rate),
    );
  const mono = at(44_100);
  const stereo = Buffer.alloc(6 * mono.length);
  for (const [index, sample] of mono.entries())
    for (const [channel, gain] of [1.5, 0.5].entries())
      stereo.writeIntLE(Math.round(gain * sample * 2 ** 23), 6 * index + 3 * channel, 3);
  for (const file of [
    wav(format({ rate: 44_100, channels: 2, bits: 24 }), chunk("data", stereo)),
    wav(format({ tag: 3, rate: 22_050, bits: 32 }), chunk("data", bytesOf(at(22_050)))),
    { samples: at(48_000), sampleRate: 48_000 },
    SHORT.slice(0, SHORT.size - 1001),
  ])
    expect((await create({ file })).text).toBe(textOf(cases.detected));
});

describe("through the openai client", () => {
  const { audio } = new OpenAI({ apiKey: "unused", fetch: engine.fetch });
  const body = { model: "whisper-1", file: SHORT };

  test("every format", async () => {
    const text = textOf(cases.detected);
    const as = (response_format) => audio.transcriptions.create({ ...body, response_format });
    expect(await as(undefined)).toEqual({ text, usage: { type: "duration", seconds: 3 } });
    expect(await as("text")).toBe(text);
    expect(await as("srt")).toBe(
      "1\n00:00:00,000 --> 00:00:01,000\nEr war\n\n2\n00:00:01,200 --> 00:00:02,800\n<übel> & -> so.\n\n",
    );
    expect(await as("vtt")).toMatch(
      /^WEBVTT\n\n00:00:00.000 --> 00:00:01.000\nEr war\n\n.*\n&lt;übel&gt; &amp; --&gt; so.\n\n$/,
    );
    const fields = { prompt: "Jane", temperature: 0, timestamp_granularities: ["segment"], stream: false };
    expectHeard(
      await audio.transcriptions.create({ ...body, ...fields, response_format: "verbose_json" }),
      cases.prompted,
    );
    expect(await audio.translations.create(body)).toMatchObject({ text: textOf(cases.translated) });
  });

  test("a stream has a delta for each window", async () => {
    const deltas = ["And Mr. Dashwood", " had leisure", " to do for them."];
    expect(await chunksOf(audio.transcriptions.create({ ...body, file: LONG, stream: true }))).toEqual([
      ...deltas.map((delta) => ({ type: "transcript.text.delta", delta })),
      { type: "transcript.text.done", text: textOf(cases.long) },
    ]);
  });

  test.for([
    [
      { language: "japanese", stream: true },
      /"language" is "japanese", but this model knows only de, en, fr/,
    ],
    [{ temperature: "warm" }, /"temperature".* from 0 to 1/],
    [{ temperature: 1.5 }, /"temperature".* from 0 to 1/],
    [
      { timestamp_granularities: ["word"] },
      /"timestamp_granularities".* not supported, except as \["segment"\]/,
    ],
    [{ response_format: "diarized_json" }, /"response_format"/],
    [{ response_format: "srt", stream: true }, /"json" or "text" in a stream/],
    [{ prompt: "a".repeat(100_001) }, /"prompt".* up to 100000/],
    [{ file: new File([], "empty.wav") }, /0 bytes/],
    [{ file: new File([SHORT.slice(0, 30)], "cut.wav") }, /cut|header/],
    [{ file: new File(["Dear Sir, ".repeat(9)], "letter.wav"), stream: true }, /only PCM WAV.*ffmpeg/],
  ])("bad request %#", async ([fields, message]) => {
    const refusal = { status: 400, code: "invalid-request", message: expect.stringMatching(message) };
    await expect(audio.transcriptions.create({ ...body, ...fields })).rejects.toMatchObject(refusal);
  });

  test("a body that is no form is refused", async () => {
    const json = await engine.fetch("/v1/audio/transcriptions", { method: "POST", body: "{}" });
    expect([json.status, (await json.json()).error.message]).toEqual([
      400,
      expect.stringMatching(/multipart/),
    ]);
  });
});

describe("side by side", () => {
  const REQUESTS = [
    { file: LONG },
    { file: SHORT },
    { file: SHORT, language: "en" },
    { file: SHORT, prompt: "Jane" },
    { file: LONG },
  ];
  const EXPECTED = [cases.long, cases.detected, cases.english, cases.prompted, cases.long];

  for (const maxConcurrency of [1, 2, 8])
    test(`with a maxConcurrency of ${maxConcurrency}, each request hears its own audio`, {
      tags: maxConcurrency === 2 ? [] : ["large"],
    }, async () => {
      const own = await engineFor(RECITER, { maxConcurrency });
      const replies = await Promise.all(REQUESTS.map((body) => hear(body, undefined, own)));
      for (const [index, reply] of replies.entries()) expectHeard(reply, EXPECTED[index]);
    });

  test("within maxMemoryBytes", { tags: "large" }, async () => {
    const { gpuBytes } = await inspectModel(RECITER, OPTIONS);
    const own = await engineFor(RECITER, { maxMemoryBytes: gpuBytes + 800_000 });
    const replies = await Promise.all(REQUESTS.map((body) => hear(body, undefined, own)));
    for (const [index, reply] of replies.entries()) expectHeard(reply, EXPECTED[index]);
    expect(own.info.gpuBytes).toBeGreaterThan(gpuBytes);
    expect(own.info.gpuBytes).toBeLessThanOrEqual(gpuBytes + 800_000);
  });

  test("an abort, a listener that throws and a reader that leaves each stop one request, and free its slot", async () => {
    const own = await engineFor(RECITER, { maxConcurrency: 1 });
    const controller = new AbortController();
    const seen = [];
    const onProgress = ({ seconds }) => seen.push(seconds) === 2 && controller.abort("enough");
    const aborted = hear({ file: LONG }, { signal: controller.signal, onProgress }, own);
    const thrown = hear({ file: LONG }, { onProgress: () => JSON.parse("") }, own);
    await Promise.all([expect(aborted).rejects.toBe("enough"), expect(thrown).rejects.toThrow(SyntaxError)]);
    for await (const _ of await own.audio.transcriptions.create({ file: LONG, stream: true })) break;
    expectHeard(await hear({ file: LONG }, undefined, own), cases.long);
    expect(seen).toEqual([0, 2.4]);
  });

  test.for(["loss", "dispatch", "write", "allocation"])(
    "a fault (%s) at any point gives an error or the right text",
    { tags: "large" },
    async (kind) => {
      const gpu = watchGpu();
      const own = await engineFor(RECITER, { maxConcurrency: 2 });
      const both = () => Promise.allSettled([1, 2].map((index) => hear(REQUESTS[index], undefined, own)));
      await both();
      const before = gpu.calls[kind];
      await both();
      const calls = gpu.calls[kind] - before;
      for (let call = 0; call < calls; call += Math.ceil(calls / 20)) {
        gpu.fail(kind, call);
        for (const [index, { value, reason }] of (await both()).entries()) {
          if (value) expectHeard(value, EXPECTED[index + 1]);
          else expect(reason.code).toMatch(/gpu-error|device-lost|out-of-memory/);
        }
        gpu.fail();
        expectHeard(await hear({ file: SHORT }, undefined, own), cases.detected);
      }
    },
  );
});

describe("checkpoints", () => {
  test("a speech model says what it is, and each kind of model refuses the other's requests", async () => {
    expect(await inspectModel(RECITER)).toMatchObject({
      architecture: "whisper",
      capabilities: ["transcribe"],
      contextLength: 96,
    });
    await expect(engine.completions.create({ prompt: "a" })).rejects.toMatchObject(
      failure("invalid-request", /This is a speech model/),
    );
    const chat = await engineFor(readFixture("llama").folder);
    await expect(hear({ file: SHORT }, undefined, chat)).rejects.toMatchObject(
      failure("invalid-request", /does not transcribe.*whisper/),
    );
  });

  test("a fine-tune's language is the default, in either spelling", { tags: "large" }, async () => {
    for (const change of [
      { language: "english" },
      { language: ["en"] },
      {
        forced_decoder_ids: [
          [1, 258],
          [2, 262],
        ],
      },
    ]) {
      const own = await engineFor(
        changedCopy(RECITER, { "generation_config.json": (old) => ({ ...old, ...change }) }),
      );
      expectHeard(await hear({ file: SHORT }, undefined, own), cases.english);
      expectHeard(await hear({ file: SHORT, language: "de" }, undefined, own), cases.detected);
    }
  });

  test("a LoRA of the embedding leaves the head alone, as in PEFT", { tags: "large" }, async () => {
    // Some trainers keep the tied table under the head's name.
    const renamed = changedCopy(RECITER);
    await renameTensors(join(renamed, "model.safetensors"), {
      "model.decoder.embed_tokens.weight": "proj_out.weight",
    });
    for (const base of [RECITER, renamed]) {
      const own = await engineFor(base, { adapter: folderOf("adapter") });
      expectHeard(await hear({ file: SHORT }, undefined, own), referenceOf("adapter"));
      expect(own.info.weightBytes).toBeGreaterThan(engine.info.weightBytes);
    }
  });

  test("a tokenizer of vocab.json and merges.txt, and a head that is a copy of the embedding", async () => {
    const { model, added_tokens } = JSON.parse(readFileSync(join(RECITER, "tokenizer.json"), "utf8"));
    const folder = changedCopy(RECITER, {
      "tokenizer.json": undefined,
      "tokenizer_config.json": undefined,
      "vocab.json": model.vocab,
      "added_tokens.json": Object.fromEntries(added_tokens.map(({ content, id }) => [content, id])),
    });
    writeFileSync(join(folder, "merges.txt"), "#version: 0.2\r\n");
    await copyTensor(
      join(folder, "model.safetensors"),
      "model.decoder.embed_tokens.weight",
      "proj_out.weight",
    );
    const own = await engineFor(folder);
    expectHeard(await hear({ file: SHORT, prompt: "Jane" }, undefined, own), cases.prompted);
    expect(own.info.weightBytes).toBe(engine.info.weightBytes);
  });

  test("an English-only model takes no other language, and does not translate", {
    tags: "large",
  }, async () => {
    const { audio } = await engineFor(folderOf("english"));
    await expect(audio.transcriptions.create({ file: SHORT, language: "de" })).rejects.toMatchObject(
      failure("invalid-request", /knows only en\./),
    );
    await expect(audio.translations.create({ file: SHORT })).rejects.toMatchObject(
      failure("invalid-request", /only English/),
    );
    // Random weights are never likely enough, so the last temperature stands.
    const reply = await hear({ file: SHORT, language: "English" }, undefined, { audio });
    expect([reply.language, reply.segments[0].temperature]).toEqual(["english", 1]);
  });

  test.for([
    ["preprocessor_config.json", { hop_length: 320 }, /"hop_length" is 320; only 160/],
    ["config.json", { decoder_attention_heads: 3 }, /"decoder_attention_heads".* a divisor of 64/],
    ["config.json", { architectures: ["WhisperForAudioClassification"] }, /both its encoder and its decoder/],
    ["config.json", { num_mel_bins: 128 }, /conv1.weight/],
    ["generation_config.json", { eos_token_id: [1, 2] }, /"eos_token_id" in generation_config.json/],
  ])("%s with %j is refused", async ([file, change, reason]) => {
    const folder = changedCopy(RECITER, { [file]: (old) => ({ ...old, ...change }) });
    expect(await inspectModel(folder)).toMatchObject({
      supported: false,
      reason: expect.stringMatching(reason),
    });
  });
});
