/**
 * The scripted engine's transcriptions. It hears `transcript`, waits half way while `holdsTranscription` is true, and
 * fails with `transcriptionError`, a code and a message. It decodes each file, to note its length and its peak.
 */

import { ShaderLMError } from "../../src/error.ts";
import { calls, pause, script } from "./script.ts";

calls.transcriptions = [];

export async function createTranscription({ file, language }, { signal, onProgress }) {
  const audio = await new OfflineAudioContext(1, 1, 16_000).decodeAudioData(await file.arrayBuffer());
  const peak = audio.getChannelData(0).reduce((most, sample) => Math.max(most, sample), 0);
  calls.transcriptions.push({ seconds: audio.duration, peak, language });
  onProgress({ seconds: audio.duration / 2, totalSeconds: audio.duration });
  while (script.holdsTranscription) await pause(signal, 20);
  if (script.transcriptionError) throw new ShaderLMError(...script.transcriptionError);
  return { text: script.transcript ?? "Spoken words." };
}
