/** Decodes one window, by the rules and with the thresholds of OpenAI's Whisper. */
import { GREEDY } from "../../generation/types.ts";
import type { TranscriptionSegment } from "../../protocol/audio-types.ts";
import { decode } from "../../text/stream-decoder.ts";
import { languageTokens, type SpeechModel, type SpeechPrompt } from "./prompt.ts";
import type { WindowDecoder } from "./runner.ts";

/** Text that zlib shrinks by more than this repeats itself. */
const MAX_COMPRESSION_RATIO = 2.4;
const MIN_AVERAGE_LOGPROB = -1;
const MAX_NO_SPEECH_PROBABILITY = 0.6;
const TEMPERATURES = [0.2, 0.4, 0.6, 0.8, 1];

type Scores = Pick<
  TranscriptionSegment,
  "temperature" | "avg_logprob" | "compression_ratio" | "no_speech_prob"
>;

export interface DecodedWindow {
  /** Undefined if the window holds no speech. */
  readonly speech?: { language: string; tokens: number[]; scores: Scores };
}

export interface Decoding extends SpeechPrompt {
  readonly temperature: number;
  readonly signal: AbortSignal;
}

/** A transcript that repeats itself or is unlikely is tried again at each higher temperature. The last try stands. */
export async function decodeWindow(
  model: SpeechModel,
  decoder: WindowDecoder,
  decoding: Decoding,
): Promise<DecodedWindow> {
  const { opening, signal } = decoding;
  const logits = await decoder.logits(opening, signal);
  // <|nospeech|> and <|notimestamps|> come just before the timestamps.
  const noSpeech = probabilityOf(logits, model.firstTimestamp - 2);
  const language =
    decoding.language ??
    likeliestLanguage(model, opening.length > 1 ? await decoder.logits([model.startToken], signal) : logits);
  const prompt = decoding.idsFor(language);
  // A greedy request gives the same text every time, even where it falls back to sampling.
  let seed = decoding.temperature > 0 ? Math.floor(Math.random() * 2 ** 32) : 0;

  for (let temperature = decoding.temperature; ; ) {
    const tokens: number[] = [];
    let logprob = 0;
    await decoder.generate({
      prompt,
      maxTokens: model.contextLength - prompt.length,
      endTokens: new Set([model.endToken]),
      sampling: { ...GREEDY, temperature, seed: seed++ },
      topLogprobs: 0,
      signal,
      onBatch(batch) {
        tokens.push(...batch.tokens);
        for (const each of batch.logprobs ?? []) logprob += each.logprob;
      },
    });
    const average = logprob / tokens.length;
    const isUnlikely = average < MIN_AVERAGE_LOGPROB;
    if (isUnlikely && noSpeech > MAX_NO_SPEECH_PROBABILITY) return {};
    const ratio = await compressionRatio(textOf(model, tokens).trim());
    const next = TEMPERATURES.find((higher) => higher > temperature);
    if (next && (isUnlikely || ratio > MAX_COMPRESSION_RATIO)) {
      temperature = next;
      continue;
    }
    const scores = { temperature, avg_logprob: average, compression_ratio: ratio, no_speech_prob: noSpeech };
    return { speech: { language, tokens: tokens.filter((token) => token !== model.endToken), scores } };
  }
}

/** The control tokens and the timestamps follow the end token. */
export const textOf = ({ tokenizer, endToken }: SpeechModel, tokens: readonly number[]): string =>
  decode(
    tokenizer,
    tokens.filter((token) => token < endToken),
  );

function probabilityOf(logits: Float32Array, token: number): number {
  const own = logits[token] as number;
  return 1 / logits.reduce((sum, logit) => sum + Math.exp(logit - own), 0);
}

function likeliestLanguage(model: SpeechModel, logits: Float32Array): string {
  const logitOf = ([, token]: [string, number]) => logits[token] ?? -Infinity;
  return [...languageTokens(model)].sort((a, b) => logitOf(b) - logitOf(a))[0]?.[0] ?? "en";
}

async function compressionRatio(text: string): Promise<number> {
  const bytes = new TextEncoder().encode(text);
  const compressed = new Response(bytes).body?.pipeThrough(new CompressionStream("deflate"));
  return bytes.length / (await new Response(compressed).arrayBuffer()).byteLength;
}
