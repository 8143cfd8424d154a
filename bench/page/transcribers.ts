/** From samples to text, on each engine: greedy, and with timestamps. */
import type { EngineProfile } from "shaderlm";
import { importShaderlm } from "./contender.ts";
import { importTransformers } from "./transformers.ts";

export const SAMPLE_RATE = 16_000;

export interface Transcript {
  text: string;
  /** Counts timestamps, but not the prompt or the end token. */
  tokens: number;
  windows: number;
  /** The highest of any window. Above zero, a window was decoded more than once. */
  temperature: number;
}

interface Transcriber {
  description: string;
  transcribe(samples: Float32Array): Promise<Transcript>;
  profile?(): Promise<EngineProfile>;
}

export async function loadShaderlm(folder: string, options: object): Promise<Transcriber> {
  const { createEngine } = await importShaderlm();
  const engine = await createEngine(folder, { cache: false, ...options });
  return {
    description: `${engine.info.weightFormat} weights, ${engine.info.kernelTier} kernels`,
    async transcribe(samples) {
      const { text, segments } = await engine.audio.transcriptions.create({
        file: { samples, sampleRate: SAMPLE_RATE },
        response_format: "verbose_json",
      });
      return {
        text,
        tokens: segments.flatMap(({ tokens }) => tokens).length,
        windows: new Set(segments.map(({ seek }) => seek)).size,
        temperature: Math.max(0, ...segments.map(({ temperature }) => temperature)),
      };
    },
    profile: () => engine.profile(),
  };
}

interface SpeechModule {
  env: { version: string };
  pipeline(
    task: "automatic-speech-recognition",
    path: string,
    options: object,
  ): Promise<(samples: Float32Array, options: object) => Promise<{ text: string }>>;
}

/** For checkpoints/make_speech_onnx.py's files. Transformers.js detects no language: it assumes English. */
export async function loadTransformers(folder: string, options: object): Promise<Transcriber> {
  const { env, pipeline } = (await importTransformers()) as unknown as SpeechModule;
  const settings = {
    device: "webgpu",
    dtype: "fp16",
    // By default the encoder's output is read back, and then handed to every decode step from the CPU.
    session_options: { preferredOutputLocation: { last_hidden_state: "gpu-buffer" } },
    ...options,
  };
  const recognize = await pipeline("automatic-speech-recognition", folder.slice(0, -1), settings);
  return {
    description: `version ${env.version}, ${JSON.stringify(settings)}`,
    async transcribe(samples) {
      let [puts, windows] = [0, 0];
      const streamer = { put: () => puts++, end: () => windows++ };
      const { text } = await recognize(samples, { return_timestamps: true, do_sample: false, streamer });
      // The streamer also gets each window's prompt and end token.
      return { text, tokens: puts - 2 * windows, windows, temperature: 0 };
    },
  };
}
