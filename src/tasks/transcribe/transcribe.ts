/** Whisper's sequential transcription: window after window, each from the end of the last whole segment before it. */
import { HOP_SAMPLES, SILENCE } from "../../../kernels/speech/mel.ts";
import type {
  TranscriptionEvent,
  TranscriptionJob,
  TranscriptionSegment,
} from "../../protocol/audio-types.ts";
import type { CallContext } from "../../protocol/backend.ts";
import type { Turns } from "../../runtime/turns.ts";
import { type Recording, recordingOf, SAMPLE_RATE } from "./audio/recording.ts";
import { type DecodedWindow, type Decoding, decodeWindow, textOf } from "./decode.ts";
import { LANGUAGES } from "./languages.ts";
import { promptOf, type SpeechModel } from "./prompt.ts";
import type { SpeechRunner } from "./runner.ts";
import { splitSegments } from "./segments.ts";
import { isAudible } from "./silence.ts";
import { type AudioWindow, framesOf, readWindow } from "./windows.ts";

const FRAMES_PER_SECOND = SAMPLE_RATE / HOP_SAMPLES;
/** Audio is read twice. Up to this length, which takes 8 MB, it is kept, and so resampled only once. */
const MAX_KEPT_SECONDS = 120;
/** The first pass lets other requests' encoders run after this many windows. */
const WINDOWS_PER_TURN = 10;

interface Speech extends SpeechModel, Turns<SpeechRunner> {
  readonly windowFrames: number;
}

export async function transcribe(
  model: Speech,
  job: TranscriptionJob,
  { signal, onEvent }: CallContext<TranscriptionEvent>,
): Promise<{ language: string }> {
  const prompt = promptOf(model, job);
  const given = recordingOf(job.audio);
  const totalSeconds = given.length / SAMPLE_RATE;
  const totalFrames = framesOf(given);
  onEvent?.({ seconds: 0, totalSeconds, segments: [] });
  const recording = totalSeconds > MAX_KEPT_SECONDS ? given : await inMemory(given);
  const peak = await findPeak(model, recording, signal);

  let { language } = prompt;
  let id = 0;
  for (let seek = 0; seek < totalFrames; ) {
    signal.throwIfAborted();
    const window = await readWindow(recording, seek, model.windowFrames);
    const decoding = { ...prompt, language, temperature: job.temperature, signal };
    const { speech } = await (isAudible(window.samples)
      ? runWindow(model, window, { ...decoding, peak })
      : skipWindow());
    const frames = Math.min(model.windowFrames, totalFrames - seek);
    const { spans, advance } = splitSegments(speech?.tokens ?? [], { ...model, frames });
    const segments: TranscriptionSegment[] = [];
    for (const { start, end, tokens } of spans) {
      const text = textOf(model, tokens);
      const times = { start: (seek + start) / FRAMES_PER_SECOND, end: (seek + end) / FRAMES_PER_SECOND };
      if (speech && text.trim()) segments.push({ id: id++, seek, ...times, text, tokens, ...speech.scores });
    }
    // A window of noise or music tells nothing of the language.
    if (segments.length > 0) language = speech?.language;
    seek += advance;
    onEvent?.({
      seconds: seek < totalFrames ? seek / FRAMES_PER_SECOND : totalSeconds,
      totalSeconds,
      segments,
    });
  }
  return { language: LANGUAGES.get(language ?? "") ?? "" };
}

async function inMemory({ length, read }: Recording): Promise<Recording> {
  const samples = await read(0, length);
  return { length, read: async (start, end) => samples.subarray(start, end) };
}

/** Every window's spectrogram depends on the loudest band of the whole recording, so a first pass finds that. */
async function findPeak({ windowFrames, inSharedTurn }: Speech, recording: Recording, signal: AbortSignal) {
  let [peak, seek] = [SILENCE, 0];
  while (seek < framesOf(recording)) {
    const end = Math.min(seek + WINDOWS_PER_TURN * windowFrames, framesOf(recording));
    await inSharedTurn(async (runner) => {
      for (; seek < end; seek += windowFrames) {
        signal.throwIfAborted();
        peak = Math.max(peak, await runner.peakOf(await readWindow(recording, seek, windowFrames)));
      }
    }, signal);
  }
  return peak;
}

/**
 * Yields to the event loop, so that a long silence blocks no abort and no other request. A hidden tab would
 * throttle a timer.
 */
function skipWindow(): Promise<DecodedWindow> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => {
      port1.close();
      resolve({});
    };
    port2.postMessage(null);
  });
}

/**
 * The encoder runs alone, and decoders together. Concurrent requests thus fall into step: their windows are encoded one
 * after another, and then decoded as one batch.
 */
async function runWindow(
  model: Speech,
  window: AudioWindow,
  decoding: Decoding & { peak: number },
): Promise<DecodedWindow> {
  const { inTurn, inSharedTurn } = model;
  const { peak, signal } = decoding;
  const { decoded } = await inTurn(async (runner) => {
    const decoder = await runner.encode(window, peak, signal);
    // Queued within this turn, it comes before the next try of any window that found no slot.
    const decoded =
      decoder &&
      inSharedTurn(
        async (current) => current === runner && decodeWindow(model, decoder, decoding),
        signal,
      ).finally(decoder.release);
    return { decoded };
  }, signal);
  // There was no slot, or the device was lost in between, and the encoder's output with it.
  return (await decoded) || runWindow(model, window, decoding);
}
