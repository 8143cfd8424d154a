/** Published Whispers on real recordings, against transformers. `npm run bench:speech-accuracy` takes all recordings. */
import { createEngine } from "shaderlm";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { noise } from "../../kernels/testing/random.ts";
import { openModelFiles } from "../../src/checkpoint/model-files.ts";
import { loadText } from "../../src/text/load.ts";
import { cachedModel, openPublished } from "../support/hub-cache.ts";
import { cachePrompts, PROMPTS } from "./prompts.ts";
import { hear, REFERENCES } from "./published.ts";
import { audioOf, expectHeard } from "./testing/tiny.ts";

/** "en/demo-instruct" is 73 seconds long. */
const RECORDINGS = /^(austen-08[78]0|en\/demo-instruct|fr\/|es\/)/;

beforeAll(() => Promise.all(["en", "fr", "es"].map(cachePrompts)));

describe.for(["tiny", "base", "tiny.en"])("whisper-%s", (size) => {
  const id = `openai/whisper-${size}`;
  let engine;
  beforeAll(async () => {
    engine = await createEngine(await cachedModel(id), { quantization: "none" });
  });
  afterAll(() => engine?.dispose());

  for (const reference of REFERENCES[id].filter(({ recording }) => RECORDINGS.test(recording))) {
    const name = `${reference.recording} ${JSON.stringify(reference.options)}`;
    // The references never fall back.
    if (reference.segments.some(({ avg_logprob }) => avg_logprob < -1)) {
      test(`${name}, which transformers finds unlikely, is tried again`, async () =>
        expect((await hear(engine, reference, PROMPTS)).segments[0].temperature).toBeGreaterThan(0));
    } else {
      test(`${name} has transformers' text and times`, async () =>
        expectHeard(await hear(engine, reference, PROMPTS), reference));
    }
  }

  test("a quiet room gives no text", async () => {
    const file = audioOf(new Float32Array(80_000).map((_, index) => 0.003 * noise(1, index)));
    expect(await engine.audio.transcriptions.create({ file })).toMatchObject({ text: "" });
  });
});

test("Whisper's vocab.json and merges.txt give the ids that its tokenizer.json does", async () => {
  const { files } = await openModelFiles(await openPublished("openai/whisper-tiny"));
  const readJson = async (name) => (name === "tokenizer.json" ? undefined : files.readJson(name));
  const older = { name: files.name, readText: (name) => files.readText(name), readJson };
  const text = "<|startofprev|> Mr. Dashwood's café,  你好 #1234!\n<|de|><|1.20|>";
  const [expected, actual] = await Promise.all([files, older].map(loadText));
  expect(actual.tokenizer.encode(text)).toEqual(expected.tokenizer.encode(text));
});
