/** Records the microphone, and releases it as soon as the recording ends, for any reason. */

import { type ReadonlySignal, signal } from "@preact/signals";

export const MAX_SECONDS = 300;
/** A shorter recording holds no word, and may not decode. */
const MIN_SECONDS = 0.3;
const TICK_MS = 80;
const LEVELS_KEPT = 96;
/** The meter shows this many decibels below full scale. */
const METER_DECIBELS = 60;

interface Recording {
  /** Absent if the recording is too short to hold a word. */
  audio?: Blob;
  ending: "stopped" | "limit" | "interrupted";
}

export interface Listening {
  seconds: ReadonlySignal<number>;
  /** The latest levels from 0 to 1, newest first. */
  levels: ReadonlySignal<number[]>;
  stop(): void;
  recording: Promise<Recording>;
}

export const canRecord = () => navigator.mediaDevices !== undefined && "MediaRecorder" in window;

/** Resolves once the microphone records. Rejects with the browser's error if it cannot be opened. */
export async function listen(cancel: AbortSignal): Promise<Listening> {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const open = new AbortController();
  open.signal.onabort = () => {
    for (const track of stream.getTracks()) track.stop();
  };
  try {
    // The permission prompt stays up after a cancel, and may still be granted.
    cancel.throwIfAborted();
    const listening = record(stream, open);
    cancel.addEventListener("abort", listening.stop, open);
    return listening;
  } catch (error) {
    open.abort();
    throw error;
  }
}

function record(stream: MediaStream, open: AbortController): Listening {
  const recorder = new MediaRecorder(stream);
  const pieces: Blob[] = [];
  recorder.ondataavailable = ({ data }) => pieces.push(data);
  recorder.start();

  const startMs = performance.now();
  const seconds = signal(0);
  const levels = signal<number[]>([]);
  const readLevel = levelMeter(stream, open.signal);
  // A timer, since a hidden tab gets no animation frames.
  const ticker = setInterval(() => {
    seconds.value = Math.floor((performance.now() - startMs) / 1000);
    levels.value = [readLevel(), ...levels.value.slice(0, LEVELS_KEPT - 1)];
    if (seconds.value >= MAX_SECONDS) end("limit");
  }, TICK_MS);

  let ending: Recording["ending"] = "interrupted";
  let hasSpeech = false;
  function end(cause: Recording["ending"]) {
    if (open.signal.aborted) return;
    ending = cause;
    hasSpeech = performance.now() - startMs >= MIN_SECONDS * 1000;
    clearInterval(ticker);
    recorder.stop();
    open.abort();
  }
  for (const track of stream.getTracks()) track.onended = () => end("interrupted");
  const recording = new Promise<Recording>((resolve) => {
    recorder.onstop = () => {
      // A recorder that fails stops by itself, and hands over what it has.
      end("interrupted");
      const audio = new Blob(pieces, { type: pieces[0]?.type });
      resolve({ audio: hasSpeech && audio.size > 0 ? audio : undefined, ending });
    };
  });
  return { seconds, levels, stop: () => end("stopped"), recording };
}

/** Returns a function that reads the present level, from 0 to 1. */
function levelMeter(stream: MediaStream, open: AbortSignal): () => number {
  const context = new AudioContext();
  open.addEventListener("abort", () => context.close());
  const analyser = context.createAnalyser();
  context.createMediaStreamSource(stream).connect(analyser);
  const samples = new Float32Array(analyser.fftSize);
  return () => {
    analyser.getFloatTimeDomainData(samples);
    const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
    return Math.min(1, Math.max(0, 1 + (10 * Math.log10(power)) / METER_DECIBELS));
  };
}
