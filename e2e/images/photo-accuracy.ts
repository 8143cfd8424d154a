/** Measures SmolVLM on real photos against what e2e/reference/photos.py recorded, through the public API alone. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Engine } from "shaderlm";

export const SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct";

/** The same from here and from bench/dist. */
const FOLDER = join(import.meta.dirname, "..", "..", "e2e", "images");
const TOP_LOGPROBS = 20;

export interface PhotoCase {
  photo: string;
  detail: "low" | "high";
  question: string;
  promptIds: number[];
  replyIds: number[];
  /** How many tokens of the reply come before its first near tie. */
  sureTokens: number;
  /** For each token of the reply, transformers' likeliest. */
  predictions: { id: number; logprob: number }[][];
}

export interface Measured {
  promptTokens: number;
  /** The greedy text as far as transformers was sure, and transformers' own. */
  text: string;
  expectedText: string;
  /** In nats, at each token of transformers' reply. */
  divergences: number[];
  /** The least of transformers' probability that was compared token by token. */
  leastCoverage: number;
}

export function readPhotoCases(): PhotoCase[] {
  const stem = join(FOLDER, "fixtures", "photos");
  const { likeliest, cases } = JSON.parse(readFileSync(`${stem}.json`, "utf8")) as {
    likeliest: number;
    cases: Omit<PhotoCase, "predictions">[];
  };
  const { buffer } = new Uint8Array(readFileSync(`${stem}.bin`));
  const [ids, logprobs] = [new Int32Array(buffer), new Float32Array(buffer, buffer.byteLength / 2)];
  let next = 0;
  const take = () => ({ id: ids[next] as number, logprob: logprobs[next++] as number });
  return cases.map((each) => ({
    ...each,
    predictions: each.replyIds.map(() => Array.from({ length: likeliest }, take)),
  }));
}

export async function measurePhoto(engine: Engine, given: PhotoCase): Promise<Measured> {
  const { photo, detail, replyIds, sureTokens, predictions } = given;
  const url = new Blob([readFileSync(join(FOLDER, "photos", photo))]);
  const question = {
    role: "user" as const,
    content: [
      { type: "image_url" as const, image_url: { url, detail } },
      { type: "text" as const, text: given.question },
    ],
  };
  const { choices, usage } = await engine.chat.completions.create({
    messages: [question],
    temperature: 0,
    max_tokens: sureTokens,
  });

  const comparisons: ReturnType<typeof compare>[] = [];
  for (const [step, likeliest] of predictions.entries()) {
    // The template writes the reply's first space itself.
    const said = (await engine.detokenize(replyIds.slice(0, step))).trimStart();
    const next = await engine.chat.completions.create({
      messages: step ? [question, { role: "assistant", content: said }] : [question],
      continue_final_message: step > 0,
      temperature: 0,
      max_tokens: 1,
      ignore_eos: true,
      logprobs: true,
      top_logprobs: TOP_LOGPROBS,
    });
    const top = next.choices[0]?.logprobs?.content[0]?.top_logprobs;
    if (!top || next.usage.prompt_tokens !== usage.prompt_tokens + step)
      throw new Error(`The engine did not follow transformers' reply to "${said}".`);
    const theirs = await Promise.all(
      likeliest.map(async ({ id, logprob }) => ({ token: await engine.detokenize([id]), logprob })),
    );
    comparisons.push(compare(theirs, top));
  }
  return {
    promptTokens: usage.prompt_tokens,
    text: choices[0]?.message.content?.trim() ?? "",
    expectedText: (await engine.detokenize(replyIds.slice(0, sureTokens))).trim(),
    divergences: comparisons.map(({ divergence }) => divergence),
    leastCoverage: Math.min(...comparisons.map(({ coverage }) => coverage)),
  };
}

type Ranking = readonly { token: string; logprob: number }[];

/**
 * KL(theirs ‖ ours) over the tokens that both rank, with all others as one outcome. Merging outcomes can only hide
 * differences, so it is a lower bound.
 */
function compare(theirs: Ranking, ours: Ranking): { divergence: number; coverage: number } {
  const pairs = theirs.flatMap(({ token, logprob }) => {
    const match = ours.find((each) => each.token === token);
    // Parts of characters all look alike.
    return match && token && !token.includes("\uFFFD")
      ? [{ p: Math.exp(logprob), q: Math.exp(match.logprob) }]
      : [];
  });
  const rest = (side: "p" | "q") =>
    Math.max(
      pairs.reduce((left, pair) => left - pair[side], 1),
      1e-9,
    );
  const outcomes = [...pairs, { p: rest("p"), q: rest("q") }];
  return {
    divergence: outcomes.reduce((sum, { p, q }) => sum + p * Math.log(p / q), 0),
    coverage: 1 - rest("p"),
  };
}
