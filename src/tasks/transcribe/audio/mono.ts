/** Reads a range of frames as one channel, scaled to ±1. */
import type { Pcm } from "../../../protocol/audio-types.ts";
import { badAudio } from "./bad-audio.ts";
import { readBytes } from "./bytes.ts";
import { ENCODINGS, frameCount, type Samples } from "./encodings.ts";
import { MAX_AMPLITUDE } from "./limits.ts";

const MAX_READ_BYTES = 4 * 2 ** 20;

/** Frames before and after the audio are zeros. */
export async function readMono(pcm: Pcm, start: number, end: number): Promise<Float32Array<ArrayBuffer>> {
  const { data, channels, sampleRate } = pcm;
  const { sampleBytes, fullScale, decode } = ENCODINGS[pcm.encoding];
  const frameBytes = channels * sampleBytes;
  const framesPerRead = Math.ceil(MAX_READ_BYTES / frameBytes);
  const last = Math.min(end, frameCount(pcm));
  const mono = new Float32Array(end - start);
  for (let from = Math.max(start, 0); from < last; from += framesPerRead) {
    const to = Math.min(from + framesPerRead, last);
    const piece = mono.subarray(from - start, to - start);
    if (ArrayBuffer.isView(data)) piece.set(data.subarray(from, to));
    else mix(decode(await readBytes(data, from * frameBytes, to * frameBytes)), channels, fullScale, piece);
    if (fullScale === 1) checkFloats(piece, from, sampleRate);
  }
  return mono;
}

function mix(samples: Samples, channels: number, fullScale: number, mono: Float32Array): void {
  const scale = 1 / (channels * fullScale);
  for (let frame = 0, at = 0; frame < mono.length; frame++) {
    let sum = samples[at++] as number;
    for (let channel = 1; channel < channels; channel++) sum += samples[at++] as number;
    mono[frame] = sum * scale;
  }
}

function checkFloats(samples: Float32Array, firstFrame: number, sampleRate: number): void {
  let at = 0;
  while (at < samples.length && Math.abs(samples[at] as number) <= MAX_AMPLITUDE) at++;
  const sample = samples[at];
  if (sample === undefined) return;
  const found = `has a sample of ${Number(sample.toPrecision(6))} at ${((firstFrame + at) / sampleRate).toFixed(2)} s`;
  const advice = Number.isFinite(sample) ? " If they are 16-bit integers, divide them by 32768." : "";
  throw badAudio(`${found}, but samples must be numbers from -1 to 1.${advice}`);
}
