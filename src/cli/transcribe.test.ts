/** Speech on the command line: `transcribe`, and `serve` with a speech model. */
import { createReadStream } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test, vi } from "vitest";
import { expectHeard, pathOf, RECITER, referenceOf, textOf } from "../../e2e/speech/testing/tiny.ts";
import { chunk, format, wav } from "../tasks/transcribe/audio/testing/files.ts";
import { runQuantize } from "./quantize.ts";
import { serve } from "./testing/serve.ts";
import { runTranscribe } from "./transcribe.ts";

const { cases } = referenceOf("multilingual");

async function outputOf(path, ...flags) {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  try {
    await runTranscribe([
      path,
      "--model",
      RECITER,
      "--kernels",
      "portable",
      "--quantization",
      "none",
      ...flags,
    ]);
    return write.mock.calls.map(([text]) => text).join("");
  } finally {
    write.mockRestore();
  }
}

test("it prints a recording's text, or another format", async () => {
  expect(await outputOf(pathOf("0870"))).toBe(`${textOf(cases.long)}\n`);
  expect(await outputOf(pathOf("0880"), "--translate", "--format", "srt")).toBe(
    "1\n00:00:00,000 --> 00:00:02,800\nHe was not.\n\n",
  );
  const flags = ["--format", "verbose_json", "--language", "German", "--prompt", "Jane"];
  expectHeard(JSON.parse(await outputOf(pathOf("0880"), ...flags)), cases.prompted);
});

test.for([
  [[], /Name one audio file/],
  [["owner/model", "a.wav"], /named with --model/],
  [["a.wav", "--format", "doc"], /--format must be "json" or/],
  [["a.wav", "--temperature", "hot"], /--temperature takes a number from 0 to 1, not "hot"/],
  [["a.wav", "--language", "elvish"], /no language "elvish"/],
  [["missing.wav"], /no such file.*missing.wav/],
  [[tmpdir()], /is a folder/],
  [[join(import.meta.dirname, "../../e2e/speech/variants/austen-0880.mp3")], /0880.mp3 is not a WAV.*ffmpeg/],
])("mistake %# is reported before a model is opened", async ([words, message]) => {
  await expect(runTranscribe([...words, "--model", "./no-model"])).rejects.toThrow(message);
});

test("the openai client transcribes through serve, also a file above the usual limit of a body", async () => {
  const { base } = await serve(RECITER, "--quantization", "none");
  const { transcriptions } = new OpenAI({ baseURL: base, apiKey: "unused" }).audio;
  const file = createReadStream(pathOf("0870"));
  expectHeard(
    await transcriptions.create({ model: "any", file, response_format: "verbose_json" }),
    cases.long,
  );
  const large = new File([wav(format({ channels: 100 }), chunk("data", Buffer.alloc(9.6e6)))], "silence.wav");
  expect(await transcriptions.create({ model: "any", file: large })).toMatchObject({
    text: "",
    usage: { seconds: 3 },
  });
});

test("quantize refuses a speech model, whose encoder it would leave out", async () => {
  await expect(runQuantize([RECITER, join(tmpdir(), "never-written")])).rejects.toThrow(/is a speech model/);
});
