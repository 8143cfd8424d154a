/** PCM of any encoding, rate and channels as 16 kHz mono, computed a range at a time. */
import type { Pcm } from "../../../protocol/audio-types.ts";
import { badAudio } from "./bad-audio.ts";
import { frameCount } from "./encodings.ts";
import { readMono } from "./mono.ts";
import { createResampler } from "./resample.ts";

export const SAMPLE_RATE = 16_000;
/** Input is resampled in pieces of this many frames, which bounds memory at any rate. */
const PIECE_FRAMES = 2 ** 18;

export interface Recording {
  /** In samples at 16 kHz. */
  readonly length: number;
  /** Takes 0 <= start <= end <= length. A sample is the same in whichever range it is read. */
  read(start: number, end: number): Promise<Float32Array<ArrayBuffer>>;
}

export function recordingOf(pcm: Pcm): Recording {
  const frames = frameCount(pcm);
  const length = Math.ceil((frames * SAMPLE_RATE) / pcm.sampleRate);
  const readFrames = async (start: number, end: number) => {
    // A detached array has no samples, which would read as silence.
    if (frameCount(pcm) < frames)
      throw badAudio("has lost its samples. Their buffer may have been transferred.");
    return readMono(pcm, start, end);
  };
  if (pcm.sampleRate === SAMPLE_RATE) return { length, read: readFrames };

  const { inputRange, resample } = createResampler(pcm.sampleRate, SAMPLE_RATE);
  const pieceLength = Math.floor((PIECE_FRAMES * SAMPLE_RATE) / pcm.sampleRate);
  return {
    length,
    async read(start, end) {
      const samples = new Float32Array(end - start);
      for (let from = start; from < end; from += pieceLength) {
        const to = Math.min(from + pieceLength, end);
        resample(await readFrames(...inputRange(from, to)), from, samples.subarray(from - start, to - start));
      }
      return samples;
    },
  };
}
