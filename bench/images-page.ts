/** The page of the image benchmark. It times an engine from a request with a JPEG file to its first text. */
import { describeAdapter } from "./page/adapter.ts";
import { type Detail, loadShaderlm, loadTransformers, type Turn } from "./page/image-chats.ts";
import { sampleWhenSteady } from "./steady.ts";

export interface Settings {
  engine: string;
  options: object;
  jpegBase64: string;
  details: Detail[];
  runs: number;
}

const LOADERS = new Map([
  ["shaderlm", loadShaderlm],
  ["transformers.js", loadTransformers],
]);
/** The chat template's opening, before the image, is the same in every run. */
const MOST_SHARED_TOKENS = 16;

/** The same picture with a comment of its own, so that no cache knows the file. */
function withComment(jpeg: string, comment: string): string {
  const segment = `\xff\xfe\0${String.fromCharCode(2 + comment.length)}${comment}`;
  return `data:image/jpeg;base64,${btoa(jpeg.slice(0, 2) + segment + jpeg.slice(2))}`;
}

export async function measure({ engine, options, jpegBase64, details, runs }: Settings) {
  const load = LOADERS.get(engine);
  if (!load) throw new Error(`The engines are ${[...LOADERS.keys()].join(" and ")}.`);
  const { description, converse } = await load("/model/", options);
  const jpeg = atob(jpegBase64);

  async function run(detail: Detail): Promise<[Turn, Turn]> {
    const [first, second] = await converse(withComment(jpeg, crypto.randomUUID()), detail);
    if (first.cachedTokens > MOST_SHARED_TOKENS)
      throw new Error(`${first.cachedTokens} tokens of a new image's prompt were cached.`);
    if (second.cachedTokens < first.promptTokens)
      throw new Error(
        `The follow-up found only ${second.cachedTokens} of ${first.promptTokens} tokens cached.`,
      );
    return [first, second];
  }

  const results = [];
  for (const detail of details) {
    const pairs = await sampleWhenSteady(runs, () => run(detail));
    const name = detail === "low" ? "One tile" : "Tiled";
    results.push(
      { name, turns: pairs.map(([first]) => first) },
      { name: `${name}, follow-up`, turns: pairs.map(([, second]) => second) },
    );
  }
  return { description: `${await describeAdapter()}: ${description}`, results };
}
