/** Turns a request's `file` into PCM. It runs in the caller's thread, since a worker has no Web Audio. */
import { Fields, type Json, numberFrom, rule } from "../../../fields.ts";
import type { Pcm } from "../../../protocol/audio-types.ts";
import { badAudio, CONVERSION_ADVICE } from "./bad-audio.ts";
import { canDecodeInBrowser, decodeInBrowser } from "./browser.ts";
import { frameCount } from "./encodings.ts";
import { checkSeconds, MAX_SAMPLE_RATE, MAX_SECONDS, MIN_SAMPLE_RATE } from "./limits.ts";
import { openWav } from "./wav.ts";

export { MAX_SECONDS };

/** Unlike `instanceof`, this also knows the values of another realm, such as an iframe. */
const typeOf = (value: unknown) => Object.prototype.toString.call(value).slice("[object ".length, -1);
const isBlob = (value: unknown): value is Blob => ["Blob", "File"].includes(typeOf(value));
const hasSamples = (value: unknown) =>
  typeOf(value) === "Object" && ["samples", "sampleRate"].some((key) => key in (value as Json));
const monoSamples = rule<Float32Array>(
  "a Float32Array of one channel, from -1 to 1",
  (value) => typeOf(value) === "Float32Array",
);

export async function openAudio(file: unknown, signal: AbortSignal): Promise<Pcm> {
  signal.throwIfAborted();
  const pcm = isBlob(file) ? await openBlob(file, signal) : openSamples(file);
  checkSeconds(frameCount(pcm) / pcm.sampleRate, MAX_SECONDS, "Split it into parts.");
  return pcm;
}

async function openBlob(file: Blob, signal: AbortSignal): Promise<Pcm> {
  if (file.size === 0) throw badAudio("is empty: it has 0 bytes.");
  const wav = await openWav(file, signal);
  if ("data" in wav) return wav;
  if (canDecodeInBrowser()) return decodeInBrowser(file, signal);
  throw badAudio(`is ${wav.description}. In Node or a worker, only PCM WAV is read. ${CONVERSION_ADVICE}`);
}

function openSamples(file: unknown): Pcm {
  if (!hasSamples(file))
    throw badAudio(`must be a Blob, a File or { samples, sampleRate }. ${adviceFor(file)}`);
  const fields = new Fields(file, `"file"`, "invalid-request");
  const samples = fields.required("samples", monoSamples);
  // Shared memory cannot be posted to a shared worker.
  const data = typeOf(samples.buffer) === "SharedArrayBuffer" ? samples.slice() : samples;
  const sampleRate = Math.round(fields.required("sampleRate", numberFrom(MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)));
  fields.refuseTheRest({ channels: 1 });
  return { data, encoding: "f32", channels: 1, sampleRate };
}

function adviceFor(file: unknown): string {
  const type = typeOf(file);
  if (type === "Undefined" || type === "Null") return "It is missing.";
  if (type === "Promise") return "It is a Promise: await it first.";
  if (type === "Float32Array") return "Pass samples with their rate, as { samples, sampleRate: 16000 }.";
  if (type === "AudioBuffer")
    return "Pass { samples: audio.getChannelData(0), sampleRate: audio.sampleRate }.";
  if (type === "ArrayBuffer" || type === "Uint8Array") return "Pass a file's bytes as new Blob([bytes]).";
  return "For a path in Node, pass await fs.openAsBlob(path). For a URL, pass await (await fetch(url)).blob().";
}
