/** A recording as the windows of frames that the encoder takes, padded as transformers pads them. */
import { FRAME_SAMPLES, HOP_SAMPLES, samplesUnder } from "../../../kernels/speech/mel.ts";
import type { Recording } from "./audio/recording.ts";

export interface AudioWindow {
  /** From half a frame before the first frame's centre. */
  readonly samples: Float32Array<ArrayBuffer>;
  /** The frames that the samples fill. The encoder gets zeros for the others. */
  readonly frames: number;
}

export const framesOf = ({ length }: Recording): number => Math.floor(length / HOP_SAMPLES);

/** Audio that is shorter than a window is padded with silence. Past both ends it is then mirrored. */
export async function readWindow(
  recording: Recording,
  seek: number,
  windowFrames: number,
): Promise<AudioWindow> {
  const length = Math.max(recording.length, windowFrames * HOP_SAMPLES);
  const frames = Math.min(windowFrames, Math.floor(length / HOP_SAMPLES) - seek);
  const first = seek * HOP_SAMPLES - FRAME_SAMPLES / 2;
  const samples = new Float32Array(samplesUnder(frames));
  const start = Math.max(first, 0);
  samples.set(await recording.read(start, Math.min(first + samples.length, recording.length)), start - first);
  const mirror = (at: number, edge: number) => {
    samples[at - first] = samples[2 * edge - at - first] ?? 0;
  };
  for (let at = first; at < 0; at++) mirror(at, 0);
  for (let at = length; at < first + samples.length; at++) mirror(at, length - 1);
  return { samples, frames };
}
