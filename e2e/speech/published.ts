/** What transformers hears in real recordings, as e2e/reference/whisper_published.py recorded it. */
import { openAsBlob } from "node:fs";
import { join } from "node:path";
import type { Engine, VerboseTranscription } from "shaderlm";
import published from "./fixtures/published.json" with { type: "json" };

export interface Reference {
  readonly recording: string;
  readonly options: { task?: string; language?: string; prompt?: string };
  readonly segments: readonly { start: number; end: number; text: string }[];
}

/** By Hub id. */
export const REFERENCES: Readonly<Record<string, readonly Reference[]>> = published;

/** `prompts` is the folder of the telephone prompts. */
export async function hear(
  { audio }: Engine,
  { recording, options }: Reference,
  prompts: string,
): Promise<VerboseTranscription> {
  const { task, ...fields } = options;
  const file = await openAsBlob(
    join(recording.includes("/") ? prompts : "e2e/speech/recordings", `${recording}.wav`),
  );
  const endpoint = task === "translate" ? audio.translations : audio.transcriptions;
  return endpoint.create({ file, ...fields, response_format: "verbose_json" });
}
