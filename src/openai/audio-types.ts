/** Transcription and translation of speech, in OpenAI's shapes. */

import type { TranscriptionProgress, TranscriptionSegment } from "../protocol/audio-types.ts";
import type { Maybe } from "./maybe-types.ts";

export type { TranscriptionProgress, TranscriptionSegment };

export interface TranscriptionRequest {
  /** An audio file, or one channel of samples from -1 to 1. */
  file: Blob | { samples: Float32Array; sampleRate: number };
  /** `model` and `user` are ignored. */
  model?: Maybe<string>;
  user?: Maybe<string>;
  /** The spoken language: a code such as "de" or "pt-BR", or a name such as "German". By default it is detected. */
  language?: Maybe<string>;
  /** Text whose spellings and style the transcript should follow. */
  prompt?: Maybe<string>;
  /** From 0 to 1. The engine raises it for audio whose text repeats or is unlikely. */
  temperature?: Maybe<number>;
  response_format?: Maybe<"json" | "text" | "verbose_json" | "srt" | "vtt">;
  timestamp_granularities?: Maybe<"segment"[]>;
  chunking_strategy?: Maybe<"auto">;
  stream?: Maybe<boolean>;
}

export interface Transcription {
  text: string;
  usage: { type: "duration"; seconds: number };
}

export interface VerboseTranscription extends Transcription {
  task: "transcribe" | "translate";
  /** The spoken language's English name, in lower case. It is empty if there was nothing to detect it in. */
  language: string;
  /** In seconds. */
  duration: number;
  segments: TranscriptionSegment[];
}

/** The deltas join to the last event's text. */
export type TranscriptionChunk =
  { type: "transcript.text.delta"; delta: string } | { type: "transcript.text.done"; text: string };
