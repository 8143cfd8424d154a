/** Audio, and what a speech model makes of it, as plain data. */

/** Uncompressed audio. A Blob is read a piece at a time, so its length costs no memory. */
export interface Pcm {
  /** Whole frames, each with a little-endian sample for every channel. A Float32Array is one channel of "f32". */
  data: Blob | Float32Array;
  encoding: "u8" | "s16" | "s24" | "s32" | "f32" | "f64" | "a-law" | "mu-law";
  channels: number;
  sampleRate: number;
}

export interface TranscriptionJob {
  audio: Pcm;
  task: "transcribe" | "translate";
  /** As the caller spelt it. If undefined, the model detects the language. */
  language: string | undefined;
  prompt: string;
  temperature: number;
}

/** A phrase. Its last four fields, and `seek`, are those of the 30-second window that it was heard in. */
export interface TranscriptionSegment {
  id: number;
  /** In seconds. */
  start: number;
  end: number;
  /** It keeps its leading space, so segments join to the whole text. */
  text: string;
  tokens: number[];
  /** Where the window starts, in hundredths of a second. */
  seek: number;
  temperature: number;
  avg_logprob: number;
  compression_ratio: number;
  no_speech_prob: number;
}

export interface TranscriptionProgress {
  /** How much of the audio is transcribed. */
  seconds: number;
  totalSeconds: number;
}

/** Sent once when the job has passed its checks, and then after each window. */
export interface TranscriptionEvent extends TranscriptionProgress {
  segments: TranscriptionSegment[];
}
