/** `shaderlm transcribe`: a recording's text on the standard output. */
import { openAsBlob } from "node:fs";
import { access, constants, stat } from "node:fs/promises";
import { parseArgs } from "node:util";
import { check } from "../fields.ts";
import { aFormat, aTemperature } from "../openai/audio.ts";
import { openAudio } from "../tasks/transcribe/audio/open.ts";
import { languageCodeOf } from "../tasks/transcribe/languages.ts";
import { MODEL_FLAGS, modelLoader, usageError } from "./arguments.ts";
import { printable, progressBar } from "./terminal.ts";

const DEFAULT_MODEL = "openai/whisper-base";

const USAGE = `Usage: shaderlm transcribe <file> [options]

Prints what is said in a WAV file.

  --model SOURCE         a Whisper: a Hub id, a URL or a folder; ${DEFAULT_MODEL} by default
  --language NAME        such as de or German; detected by default
  --translate            translate into English
  --prompt TEXT          spellings and a style to follow
  --temperature X        0 (default) to 1
  --format NAME          text (default), json, verbose_json, srt or vtt
  --adapter, --quantization, --revision, --kernels, --no-cache    as for "shaderlm chat"`;

export async function runTranscribe(args: string[]): Promise<void> {
  const text = { type: "string" } as const;
  const { vision, "no-speculation": _, "chat-template": __, ...modelFlags } = MODEL_FLAGS;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      ...modelFlags,
      model: { ...text, default: DEFAULT_MODEL },
      language: text,
      translate: { type: "boolean" },
      prompt: text,
      temperature: { ...text, default: "0" },
      format: { ...text, default: "text" },
    },
  });
  if (values.help) return console.log(USAGE);
  const { language, prompt } = values;
  const [path, extra] = positionals;
  if (path === undefined || extra !== undefined)
    throw usageError("Name one audio file. A model is named with --model.");
  const format = check(values.format, aFormat, "--format", "invalid-option");
  const temperature = Number(values.temperature);
  if (!aTemperature.accepts(temperature))
    throw usageError(`--temperature takes ${aTemperature.expected}, not "${values.temperature}".`);
  if (language && !languageCodeOf(language)) throw usageError(`Whisper knows no language "${language}".`);
  const bar = progressBar(process.stderr);
  const load = modelLoader([values.model], values, bar);
  // A bad file is reported before a long download.
  const file = await openRecording(path);

  const engine = await load();
  try {
    const { create } = values.translate ? engine.audio.translations : engine.audio.transcriptions;
    const request = { file, language, prompt, temperature };
    const write = (output: string) => process.stdout.write(printable(output));
    if (format === "text") {
      // On a terminal the text itself shows the progress, and a bar would overwrite it.
      const onProgress = process.stdout.isTTY ? undefined : bar.showAudio;
      for await (const chunk of await create({ ...request, stream: true }, { onProgress }))
        write("delta" in chunk ? chunk.delta : "\n");
    } else {
      const reply = await create({ ...request, response_format: format }, { onProgress: bar.showAudio });
      bar.clear();
      write(typeof reply === "string" ? reply : `${JSON.stringify(reply)}\n`);
    }
  } finally {
    bar.clear();
    await engine.dispose();
  }
}

async function openRecording(path: string): Promise<Blob> {
  if (!(await stat(path)).isFile()) throw new Error(`${path} is a folder or a pipe. Name an audio file.`);
  // `openAsBlob` does not say why it fails.
  await access(path, constants.R_OK);
  const file = await openAsBlob(path);
  await openAudio(file, new AbortController().signal).catch((cause: Error) => {
    throw new Error(
      cause.message.replace('"file"', () => path),
      { cause },
    );
  });
  return file;
}
