/** The transcription and translation endpoints, in the caller's thread: they check a request, and shape the reply. */
import { aFunction, Fields, numberFrom, oneOf, rule, stringUpTo } from "../fields.ts";
import type { TranscriptionEvent, TranscriptionJob } from "../protocol/audio-types.ts";
import { untilAborted } from "../protocol/backend.ts";
import { openAudio } from "../tasks/transcribe/audio/open.ts";
import type { TranscriptionChunk, TranscriptionProgress, VerboseTranscription } from "./audio-types.ts";
import { chunkStream } from "./chunk-stream.ts";
import { type EndpointHost, requestSignal } from "./host.ts";
import { toSrt, toVtt } from "./subtitles.ts";
import type { Endpoints, Transcriptions } from "./types.ts";

const CODE = "invalid-request";
/** Far more than the model reads: it takes a prompt's last 223 tokens. */
const MAX_PROMPT_CHARACTERS = 100_000;
const MAX_LANGUAGE_CHARACTERS = 64;

const FORMATS = {
  json: ({ text, usage }) => ({ text, usage }),
  text: ({ text }) => text,
  verbose_json: (reply) => reply,
  srt: ({ segments }) => toSrt(segments),
  vtt: ({ segments }) => toVtt(segments),
} satisfies Record<string, (reply: VerboseTranscription) => unknown>;

export const aTemperature = numberFrom(0, 1);
export const aFormat = oneOf(...(Object.keys(FORMATS) as (keyof typeof FORMATS)[]));
const aFile = rule("an audio file", (value) => value !== undefined);
const aListener = aFunction<(progress: TranscriptionProgress) => void>();

export function audioEndpoints(host: EndpointHost): Endpoints["audio"] {
  return { transcriptions: endpointFor("transcribe", host), translations: endpointFor("translate", host) };
}

function readRequest(body: unknown) {
  const fields = new Fields(body, "the request", CODE);
  const request = {
    file: fields.required("file", aFile),
    // A form's empty field means none.
    language: fields.optional("language", stringUpTo(MAX_LANGUAGE_CHARACTERS))?.trim() || undefined,
    prompt: fields.optional("prompt", stringUpTo(MAX_PROMPT_CHARACTERS)) ?? "",
    temperature: fields.optional("temperature", aTemperature) ?? 0,
    format: fields.optional("response_format", aFormat) ?? "json",
    stream: fields.flag("stream"),
  };
  if (request.stream)
    fields.optional("response_format", {
      ...oneOf("json", "text"),
      expected: `"json" or "text" in a stream`,
    });
  fields.skip("model", "user");
  fields.refuseTheRest({ timestamp_granularities: ["segment"], chunking_strategy: "auto", include: [] });
  return request;
}

function endpointFor(task: TranscriptionJob["task"], { call, lifetime }: EndpointHost): Transcriptions {
  async function create(body: unknown, options?: { onProgress?: unknown }) {
    const { file, format, stream, ...settings } = readRequest(body);
    const onProgress = new Fields(options ?? {}, "the request's options", CODE).optional(
      "onProgress",
      aListener,
    );
    const signal = requestSignal({ ...options, onProgress: undefined });
    lifetime.throwIfAborted();
    const audio = await untilAborted(openAudio(file, signal), signal);

    async function run(outer: AbortSignal, onText?: (text: string) => void): Promise<VerboseTranscription> {
      const segments: TranscriptionEvent["segments"] = [];
      const failure = new AbortController();
      let [text, duration] = ["", 0];
      const onEvent = ({ segments: added, ...progress }: TranscriptionEvent) => {
        if (outer.aborted) return;
        segments.push(...added);
        duration = progress.totalSeconds;
        const delta = added.map((segment) => segment.text).join("");
        const shown = text ? delta.trimEnd() : delta.trim();
        text += shown;
        onText?.(shown);
        try {
          onProgress?.(progress);
        } catch (error) {
          failure.abort(error);
        }
      };
      const context = { signal: AbortSignal.any([outer, failure.signal]), onEvent };
      const { language } = await call("transcribe", { audio, task, ...settings }, context);
      return {
        task,
        language,
        duration,
        text,
        segments,
        usage: { type: "duration", seconds: Math.ceil(duration) },
      };
    }

    if (!stream) return FORMATS[format](await run(signal));
    // The stream is returned only after the model's first event, so that a request that the model refuses rejects `create` itself.
    return new Promise((resolve, reject) => {
      const chunks = chunkStream<TranscriptionChunk>({ signal, lifetime }, async (push, streamSignal) => {
        const running = run(streamSignal, (delta) => {
          queueMicrotask(() => resolve(chunks));
          if (delta) push({ type: "transcript.text.delta", delta });
        });
        running.catch(reject);
        push({ type: "transcript.text.done", text: (await running).text });
      });
    });
  }
  // The overloads only say which result each format gives.
  return { create } as Transcriptions;
}
