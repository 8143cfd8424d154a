import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { OPTIONS, RECITER, referenceOf, textOf } from "../speech/testing/tiny.ts";
import { openPage } from "./page.ts";

const page = await openPage({ whisper: RECITER });
const { cases } = referenceOf("multilingual");

test("a page's WAV, MP3 and WebM give the same words in a worker, and through engine.fetch", async () => {
  const paths = ["recordings/austen-0880.wav", "variants/austen-0880.mp3", "variants/austen-0880.webm"];
  const files = paths.map((path) => [...readFileSync(join(import.meta.dirname, "../speech", path))]);
  const { texts, progress, refusal } = await page.evaluate(
    async ({ files, options }) => {
      const engine = await createEngine("./whisper", { ...options, worker: true });
      const { create } = engine.audio.transcriptions;
      const [first, ...others] = files.map((bytes) => new Blob([Uint8Array.from(bytes)]));
      const progress = [];
      const onProgress = ({ seconds }) => progress.push(seconds);
      const texts = [await create({ file: first, response_format: "text" }, { onProgress })];
      for (const file of others) {
        const body = new FormData();
        body.append("file", file);
        texts.push(
          (await (await engine.fetch("/v1/audio/transcriptions", { method: "POST", body })).json()).text,
        );
      }
      const refusal = await create({ file: new Blob(["Dear Sir"]) }).catch(({ code }) => code);
      await engine.dispose();
      return { texts, progress, refusal };
    },
    { files, options: OPTIONS },
  );
  expect(texts).toEqual(Array(3).fill(textOf(cases.detected)));
  expect([progress, refusal]).toEqual([[0, 2.99], "invalid-request"]);
});
