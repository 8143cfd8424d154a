/** The limits of one recording. */
import { badAudio } from "./bad-audio.ts";

export const MAX_SECONDS = 4 * 3600;
export const MIN_SAMPLE_RATE = 1000;
export const MAX_SAMPLE_RATE = 768_000;

/** A browser decodes a file whole, at the file's own rate: an hour of 48 kHz stereo takes 1.4 GB. */
export const MAX_DECODED_SECONDS = 3600;
export const MAX_DECODED_FILE_BYTES = 512 * 2 ** 20;

/** Float audio may overshoot ±1, but this far beyond it the samples are integers that were never scaled. */
export const MAX_AMPLITUDE = 100;

export function checkSeconds(seconds: number, most: number, advice: string): void {
  if (seconds > most)
    throw badAudio(
      `is ${Math.ceil(seconds / 60)} minutes long, over the limit of ${most / 60} minutes. ${advice}`,
    );
}
