/** The tokens before a window's transcript: [<|startofprev|> prompt] <|startoftranscript|> [language task]. */
import { ShaderLMError } from "../../error.ts";
import type { TranscriptionJob } from "../../protocol/audio-types.ts";
import type { Tokenizer } from "../../text/tokenizer.ts";
import { LANGUAGES, languageCodeOf } from "./languages.ts";
import type { SpeechSettings } from "./settings.ts";

/** The language and the task. */
const TASK_TOKENS = 2;
/** Two timestamps and a word. */
const MIN_TRANSCRIPT_TOKENS = 3;

export interface SpeechModel extends SpeechSettings {
  readonly tokenizer: Tokenizer;
  readonly contextLength: number;
}

export interface SpeechPrompt {
  /** Up to <|startoftranscript|>, whose logits tell the language and the chance of silence. */
  readonly opening: readonly number[];
  /** A code, unless it is to be detected. */
  readonly language: string | undefined;
  /** The whole prompt. */
  idsFor(language: string): number[];
}

const refusal = (message: string) => new ShaderLMError("invalid-request", message);

export function promptOf(model: SpeechModel, job: TranscriptionJob): SpeechPrompt {
  const { isMultilingual, startToken, contextLength } = model;
  if (job.task === "translate" && !isMultilingual)
    throw refusal(
      "This model knows only English, and cannot translate. Load one such as openai/whisper-base.",
    );
  const earlier = encodeAsText(model.tokenizer, job.prompt.trim()).slice(1 - Math.floor(contextLength / 2));
  const opening =
    earlier.length > 0 ? [controlToken(model, "startofprev"), ...earlier, startToken] : [startToken];
  if (opening.length + TASK_TOKENS + MIN_TRANSCRIPT_TOKENS > contextLength)
    throw new ShaderLMError(
      "context-overflow",
      `A contextLength of ${contextLength} leaves no room for a transcript.`,
    );
  return {
    opening,
    language: chooseLanguage(model, job.language),
    idsFor: (language) => [
      ...opening,
      ...(isMultilingual ? [language, job.task] : []).map((name) => controlToken(model, name)),
    ],
  };
}

/** From code to token, for the languages that this model knows. */
export function languageTokens({ tokenizer }: SpeechModel): Map<string, number> {
  return new Map(
    [...LANGUAGES.keys()].flatMap((code) => {
      const token = tokenizer.idOf(`<|${code}|>`);
      return token === undefined ? [] : [[code, token] as const];
    }),
  );
}

function chooseLanguage(model: SpeechModel, asked: string | undefined): string | undefined {
  const known = model.isMultilingual ? languageTokens(model) : new Map([["en", 0]]);
  const spelling = asked ?? (model.isMultilingual ? model.language : "en");
  if (typeof spelling !== "string") return [...known].find(([, token]) => token === spelling)?.[0];
  const code = languageCodeOf(spelling);
  if (code && known.has(code)) return code;
  const name = asked === undefined ? `"language" in generation_config.json` : `"language"`;
  throw refusal(
    `${name} is ${JSON.stringify(spelling)}, but this model knows only ${[...known.keys()].join(", ")}.`,
  );
}

/** The text is cut inside each "<|", so that none of it is read as a control token or a timestamp. */
function encodeAsText(tokenizer: Tokenizer, text: string): number[] {
  return text ? ` ${text}`.split(/(?<=<)(?=\|)/).flatMap((part) => tokenizer.encode(part)) : [];
}

function controlToken({ tokenizer, vocabularySize }: SpeechModel, name: string): number {
  const token = tokenizer.idOf(`<|${name}|>`);
  if (token !== undefined && token < vocabularySize) return token;
  throw new ShaderLMError(
    "invalid-file",
    `The model and its tokenizer.json do not share Whisper's token <|${name}|>.`,
  );
}
