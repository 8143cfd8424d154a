/** The page of the speech benchmark. It times an engine from 16 kHz samples to their text. */
import { describeAdapter } from "./page/adapter.ts";
import { loadShaderlm, loadTransformers, SAMPLE_RATE } from "./page/transcribers.ts";
import { sampleWhenSteady } from "./steady.ts";

export interface Workload {
  /** Sent at once. */
  requests: number;
  /** Of each request's audio: a multiple of 30. */
  seconds: number;
  runs: number;
}

const LOADERS = new Map([
  ["shaderlm", loadShaderlm],
  ["transformers.js", loadTransformers],
]);

/**
 * These last 27.7 s. Whisper would take speech that reaches the window's end to be cut off, and decode a
 * second window, so silence follows. checkpoints/speech_baseline.py has the same.
 */
const CLIPS = ["0870", "0880", "0890", "0920", "0930", "0880"];
const WINDOW_SAMPLES = 30 * SAMPLE_RATE;
/** The recordings are 16-bit mono at 16 kHz, with the shortest header. */
const WAV_HEADER_BYTES = 44;

async function fetchClip(clip: string): Promise<number[]> {
  const response = await fetch(`/recordings/austen-${clip}.wav`);
  if (!response.ok) throw new Error(`${response.url} gave ${response.status}.`);
  return Array.from(new Int16Array(await response.arrayBuffer(), WAV_HEADER_BYTES), (value) => value / 32768);
}

export async function load({ engine, options }: { engine: string; options: object }) {
  const loadEngine = LOADERS.get(engine);
  if (!loadEngine) throw new Error(`The engines are ${[...LOADERS.keys()].join(" and ")}.`);
  const speech = (await Promise.all(CLIPS.map(fetchClip))).flat();
  const { description, transcribe, profile } = await loadEngine("/model/", options);

  async function measure({ requests, seconds, runs }: Workload) {
    const samples = new Float32Array(seconds * SAMPLE_RATE);
    for (let start = 0; start < samples.length; start += WINDOW_SAMPLES) samples.set(speech, start);
    return sampleWhenSteady(runs, async () => {
      const startMs = performance.now();
      const transcripts = await Promise.all(Array.from({ length: requests }, () => transcribe(samples)));
      return { ms: performance.now() - startMs, transcripts };
    });
  }

  return { description: `${await describeAdapter()}: ${description}`, measure, profile };
}
