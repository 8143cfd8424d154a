/** Text completions of one prompt or a list of them. A plain chat never loads this. */
import { ShaderLMError } from "../error.ts";
import type { Call, CallContext, Generation, Piece, Prompt, TextOrIds } from "../protocol/backend.ts";
import type { Usage } from "../protocol/reply-types.ts";
import type { Job, Shapes } from "./completion-job.ts";
import type { Completion, CompletionChunk, CompletionLogprobs } from "./completion-types.ts";
import type { CheckedRequest } from "./request.ts";
import { sumUsage } from "./sum-usage.ts";

/** Of all prompts together. */
const MAX_CHOICES = 1024;

/** Encodes every prompt before any runs, so that a bad one rejects the whole request. */
export async function prepareCompletion(
  { prompt: prompts, settings }: CheckedRequest<TextOrIds[]>,
  call: Call,
  signal: AbortSignal,
): Promise<Job<Completion, CompletionChunk>> {
  const choiceCount = prompts.length * settings.choiceCount;
  if (choiceCount > MAX_CHOICES) {
    const message = `"n" and the list in "prompt" ask for ${choiceCount} choices, but the limit is ${MAX_CHOICES}.`;
    throw new ShaderLMError("invalid-request", message);
  }
  const generations: Generation[] = [];
  for (const [index, given] of prompts.entries()) {
    const plain: Prompt =
      typeof given === "string" ? { kind: "text", text: given } : { kind: "ids", ids: given };
    const prompt = await call("encodePrompt", plain, { signal }).catch((cause) => {
      if (prompts.length === 1 || signal.aborted || !(cause instanceof ShaderLMError)) throw cause;
      throw new ShaderLMError(cause.code, `prompt[${index}]: ${cause.message}`, { cause });
    });
    generations.push({ ...settings, prompt, rules: undefined });
  }
  return { ...textShapes, generate: (context) => generateAll(generations, call, context) };
}

/** As in OpenAI's API, the choices are numbered prompt by prompt. A prompt that fails stops the others. */
async function generateAll(
  generations: Generation[],
  call: Call,
  { signal, onEvent }: CallContext<Piece>,
): Promise<Usage> {
  const failure = new AbortController();
  const usages = generations.map((generation, index) =>
    call("generate", generation, {
      // A signal for each prompt: Node warns of a leak when many listeners wait on one.
      signal: AbortSignal.any([signal, failure.signal]),
      onEvent: (piece) => onEvent?.({ ...piece, choice: index * generation.choiceCount + piece.choice }),
    }),
  );
  try {
    return sumUsage(await Promise.all(usages));
  } catch (error) {
    failure.abort(error);
    throw error;
  }
}

const textShapes: Shapes<Completion, CompletionChunk> = {
  idPrefix: "cmpl-",
  reply: (header, choices, usage) => ({
    ...header,
    object: "text_completion",
    choices: choices.map((choice) => ({ ...textChoice(choice, 0), finish_reason: choice.finishReason })),
    usage,
  }),
  chunks: (header, piece, { offset }) => [
    {
      ...header,
      object: "text_completion",
      choices: [{ ...textChoice(piece, offset), finish_reason: piece.finishReason ?? null }],
    },
  ],
  usageChunk: (header, usage) => ({ ...header, object: "text_completion", choices: [], usage }),
};

function textChoice({ choice, content, logprobs }: Piece, offset: number) {
  return { index: choice, text: content, logprobs: logprobs ? completionLogprobs(logprobs, offset) : null };
}

function completionLogprobs(entries: NonNullable<Piece["logprobs"]>, offset: number): CompletionLogprobs {
  let end = offset;
  return {
    tokens: entries.map(({ token }) => token),
    token_logprobs: entries.map(({ logprob }) => logprob),
    // Partial characters all decode to the key U+FFFD. The first pass orders the keys, the second keeps the
    // likeliest.
    top_logprobs: entries.map(({ top_logprobs: top }) =>
      Object.fromEntries([...top, ...top.toReversed()].map(({ token, logprob }) => [token, logprob])),
    ),
    text_offset: entries.map(({ token }) => {
      end += token.length;
      return end - token.length;
    }),
  };
}
