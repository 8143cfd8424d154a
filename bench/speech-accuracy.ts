/**
 * `npm run bench:speech-accuracy -- [--sizes tiny,base] [--only none,auto] [--models FOLDER] [--prompts FOLDER]`:
 * published Whispers on real recordings, on Dawn, at each quantisation. It gives the word error rate beside transformers'.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createEngine } from "shaderlm";
import { cachePrompts, PROMPTS } from "../e2e/speech/prompts.ts";
import { hear, REFERENCES, type Reference } from "../e2e/speech/published.ts";
import { cachedModel } from "../e2e/support/hub-cache.ts";
import { markdownTable } from "./report.ts";
import { wordErrors } from "./word-errors.ts";

const QUANTIZATIONS = ["none", "auto", "q4"] as const;

type Heard = Pick<Reference, "segments">;

const text = { type: "string" } as const;
const { values } = parseArgs({
  options: { sizes: { ...text, default: "tiny,base" }, only: text, models: text, prompts: text },
});
const { prompts = PROMPTS } = values;
if (!values.prompts) await Promise.all(["en", "fr", "es"].map(cachePrompts));

/** Lines of "name: text". What is in brackets is not spoken. */
const readTranscripts = (path: string, prefix: string) =>
  [...readFileSync(path, "utf8").matchAll(/^([\w-]+): (.+)$/gm)].map(
    ([, name, said = ""]) => [prefix + name, said.replace(/\(.*?\)|\[.*?\]|<.*?>/g, "")] as const,
  );
const transcripts = new Map([
  ...readTranscripts("e2e/speech/recordings/transcripts.txt", ""),
  ...readTranscripts(join(prompts, "en/transcripts.txt"), "en/"),
]);

const textOf = ({ segments }: Heard) => segments.map(({ text }) => text).join("");
const timesOf = ({ segments }: Heard) => segments.map(({ start, end }) => [start, end]).join();

/** Over the English recordings that have no prompt. */
function errorRate(references: readonly Reference[], replies: readonly Heard[]): string {
  let [errors, words] = [0, 0];
  for (const [index, { recording, options }] of references.entries()) {
    const said = transcripts.get(recording);
    if (said === undefined || options.prompt) continue;
    const counted = wordErrors(said, textOf(replies[index] as Heard));
    errors += counted.errors;
    words += counted.words;
  }
  return `${((100 * errors) / words).toFixed(1)}% (${errors} of ${words})`;
}

const rows: string[][] = [];
for (const size of values.sizes.split(",")) {
  const id = `openai/whisper-${size}`;
  const references = REFERENCES[id] ?? [];
  const folder = values.models ? join(values.models, id) : await cachedModel(id);
  rows.push([size, "transformers", errorRate(references, references), "", "", ""]);
  for (const quantization of QUANTIZATIONS.filter((each) => values.only?.split(",").includes(each) ?? true)) {
    const engine = await createEngine(folder, { quantization });
    const setting = `${quantization} (${engine.info.weightFormat}, ${engine.info.kernelTier})`;
    const replies = await Promise.all(references.map((reference) => hear(engine, reference, prompts)));
    await engine.dispose();
    const countSame = (essenceOf: (heard: Heard) => string) => {
      const differing = references.filter(
        (reference, index) => essenceOf(reference) !== essenceOf(replies[index] as Heard),
      );
      console.error(
        `${size} ${setting}, ${essenceOf.name} differs: ${differing.map(({ recording }) => recording)}`,
      );
      return `${references.length - differing.length} of ${references.length}`;
    };
    const fallbacks = replies.filter(({ segments }) => segments.some(({ temperature }) => temperature > 0));
    rows.push([
      size,
      setting,
      errorRate(references, replies),
      countSame(textOf),
      countSame(timesOf),
      `${fallbacks.length}`,
    ]);
  }
}
console.log(
  markdownTable(["Whisper", "Quantisation", "Word error rate", "Same text", "Same times", "Fell back"], rows),
);
