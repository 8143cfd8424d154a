/** Decodes compressed audio with Web Audio, which pages have and workers and Node lack. */
import type { Pcm } from "../../../protocol/audio-types.ts";
import { untilAborted } from "../../../protocol/backend.ts";
import { badAudio, CONVERSION_ADVICE } from "./bad-audio.ts";
import { readBytes } from "./bytes.ts";
import { checkSeconds, MAX_DECODED_FILE_BYTES, MAX_DECODED_SECONDS, MAX_SECONDS } from "./limits.ts";
import { SAMPLE_RATE } from "./recording.ts";

/**
 * Asking for a duration takes a blob: URL, which a Content Security Policy may block and report. So only files
 * that may be too long are probed: this many bytes hold an hour at 19 kbit/s.
 */
const MIN_PROBED_BYTES = 8 * 2 ** 20;
/** Browsers put off loading media in a background tab, and some until a user's gesture. */
const PROBE_TIMEOUT_MS = 2000;
const LENGTH_ADVICE = `An uncompressed WAV file may last ${MAX_SECONDS / 60} minutes. ${CONVERSION_ADVICE}`;

export const canDecodeInBrowser = () => typeof OfflineAudioContext === "function";

/** The browser's decoder cannot be stopped, so an abort only ends the wait for it. */
export async function decodeInBrowser(file: Blob, signal: AbortSignal): Promise<Pcm> {
  if (file.size > MAX_DECODED_FILE_BYTES)
    throw badAudio(
      `is over the limit of ${MAX_DECODED_FILE_BYTES / 2 ** 20} MiB for compressed audio. ${CONVERSION_ADVICE}`,
    );
  if (file.size >= MIN_PROBED_BYTES) {
    const seconds = await untilAborted(probeSeconds(file), signal);
    // MediaRecorder's WebM states no duration, which reads as Infinity.
    if (Number.isFinite(seconds)) checkSeconds(seconds, MAX_DECODED_SECONDS, LENGTH_ADVICE);
  }
  const bytes = await untilAborted(readBytes(file, 0, file.size), signal);
  const audio = await untilAborted(decode(bytes), signal);
  checkSeconds(audio.duration, MAX_DECODED_SECONDS, LENGTH_ADVICE);
  return { data: mixToMono(audio), encoding: "f32", channels: 1, sampleRate: audio.sampleRate };
}

/** The duration that the file's metadata states, or NaN. */
function probeSeconds(file: Blob): Promise<number> {
  if (typeof Audio !== "function") return Promise.resolve(Number.NaN);
  return new Promise((resolve) => {
    const element = new Audio();
    const url = URL.createObjectURL(file);
    const finish = () => {
      resolve(element.duration);
      clearTimeout(timer);
      element.onloadedmetadata = element.onerror = null;
      // Loading nothing frees the element's decoder.
      element.removeAttribute("src");
      element.load();
      URL.revokeObjectURL(url);
    };
    const timer = setTimeout(finish, PROBE_TIMEOUT_MS);
    element.onloadedmetadata = element.onerror = finish;
    element.preload = "metadata";
    element.src = url;
  });
}

async function decode(bytes: ArrayBuffer): Promise<AudioBuffer> {
  try {
    // The context resamples to its own rate. An offline one needs no user's gesture and no sound device.
    return await new OfflineAudioContext(1, 1, SAMPLE_RATE).decodeAudioData(bytes);
  } catch (cause) {
    throw badAudio(`is not audio that this browser can decode, or is corrupt. ${CONVERSION_ADVICE}`, {
      cause,
    });
  }
}

/** A plain mean, as for a WAV file. Web Audio's own downmix weights the channels, and drops some. */
function mixToMono(audio: AudioBuffer): Float32Array {
  const channels = audio.numberOfChannels;
  if (channels === 1) return audio.getChannelData(0);
  const mono = new Float32Array(audio.length);
  for (let channel = 0; channel < channels; channel++) {
    const samples = audio.getChannelData(channel);
    for (let at = 0; at < mono.length; at++)
      mono[at] = (mono[at] as number) + (samples[at] as number) / channels;
  }
  return mono;
}
