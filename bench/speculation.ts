/** Times the same greedy replies without speculation and with it, and checks that their text is the same. */
import { WARM_UP_MS } from "./measures.ts";
import type { ReplyRequest, TimedReply } from "./page/contender.ts";
import { EDIT_PROMPT, PROSE_PROMPT } from "./speculation-prompts.ts";
import { repeatUntilSteady } from "./steady.ts";
import { CHARACTER_TOKENS } from "./vocabulary.ts";

export const SPECULATION_TITLES = {
  prediction: "Right prediction",
  edit: "Editing code",
  prose: "Free prose",
};
export type SpeculationName = keyof typeof SPECULATION_TITLES;
export const SPECULATION_NAMES = Object.keys(SPECULATION_TITLES) as SpeculationName[];

/** Each time is a whole request's, with its prompt cached. */
interface Comparison {
  reply: string;
  tokens: number;
  plainMs: number[];
  speculatingMs: number[];
}

export type Comparisons = Partial<Record<SpeculationName, Comparison>>;

interface Plan {
  names: SpeculationName[];
  /** Token ids for a random checkpoint, on which only a prediction can be measured. Undefined for a real model. */
  prompt: number[] | undefined;
  runs: number;
  time(request: ReplyRequest): Promise<TimedReply>;
  /** Loads the model again, with speculation. */
  reload(): Promise<unknown>;
}

const REPLY_TOKENS = 257;
const MAX_EDIT_TOKENS = 600;
const SAMPLES_PER_RUN = 3;
/** The longest wait for the program that checks a draft to compile. */
const COMPILE_MS = 30_000;

function requestOf(name: SpeculationName, prompt: Plan["prompt"]): ReplyRequest {
  if (!prompt) {
    const [content, max_tokens] =
      name === "prose" ? [PROSE_PROMPT, REPLY_TOKENS] : [EDIT_PROMPT, MAX_EDIT_TOKENS];
    return { messages: [{ role: "user", content }], max_tokens };
  }
  // Only characters come back from text as the same tokens. The penalty keeps the reply from repeating one of them.
  const logit_bias = Object.fromEntries(Array.from({ length: CHARACTER_TOKENS }, (_, token) => [token, 100]));
  return { prompt, max_tokens: REPLY_TOKENS, logit_bias, frequency_penalty: 2 };
}

/** The engine must be loaded without speculation. */
export async function compareSpeculation({ names, prompt, runs, time, reload }: Plan): Promise<Comparisons> {
  async function samplesOf(
    name: SpeculationName,
    request: ReplyRequest,
    expected: string,
  ): Promise<number[]> {
    const take = async () => {
      const { text, elapsedMs } = await time(request);
      if (text !== expected) throw new Error(`The reply of "${name}" changed to ${JSON.stringify(text)}.`);
      return elapsedMs;
    };
    for (let spentMs = 0; spentMs < WARM_UP_MS; ) spentMs += await take();
    await repeatUntilSteady(take);
    const samples: number[] = [];
    while (samples.length < SAMPLES_PER_RUN * runs) samples.push(await take());
    return samples;
  }

  const comparisons: [SpeculationName, Comparison][] = [];
  for (const name of names) {
    const request = requestOf(name, prompt);
    const { text: reply, tokens } = await time(request);
    comparisons.push([
      name,
      { reply, tokens, plainMs: await samplesOf(name, request, reply), speculatingMs: [] },
    ]);
  }
  await reload();
  for (const [name, comparison] of comparisons) {
    const plain = requestOf(name, prompt);
    const predicted = { ...plain, prediction: { type: "content", content: comparison.reply } } as const;
    // Replies are plain until the program has compiled, and would look steady.
    const startMs = performance.now();
    while ((await time(predicted)).acceptedTokens === 0 && performance.now() - startMs < COMPILE_MS);
    comparison.speculatingMs = await samplesOf(
      name,
      name === "prediction" ? predicted : plain,
      comparison.reply,
    );
  }
  return Object.fromEntries(comparisons);
}
