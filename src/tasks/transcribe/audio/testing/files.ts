/** WAV files built chunk by chunk, and what the library reads from a file. */
import { expect } from "vitest";
import { openAudio } from "../open.ts";
import { recordingOf } from "../recording.ts";

export const open = (file) => openAudio(file, new AbortController().signal);

export async function samplesOf(file) {
  const recording = recordingOf(await open(file));
  return recording.read(0, recording.length);
}

export const refusal = (message: RegExp) => ({
  code: "invalid-request",
  message: expect.stringMatching(message),
});

export const bytesOf = (array) => Buffer.from(array.buffer);

export const chunk = (id: string, body: Buffer, size = body.length) =>
  Buffer.concat([Buffer.from(id), bytesOf(Uint32Array.of(size)), body, Buffer.alloc(body.length % 2)]);

export function format({
  tag = 1,
  channels = 1,
  rate = 16_000,
  bits = 16,
  frameBytes = (channels * bits) / 8,
  extension = [],
} = {}) {
  const parts = [
    Uint16Array.of(tag, channels),
    Uint32Array.of(rate, rate * frameBytes),
    Uint16Array.of(frameBytes, bits, ...extension),
  ];
  return chunk("fmt ", Buffer.concat(parts.map(bytesOf)));
}

export const wav = (...chunks: Buffer[]) =>
  new Blob([chunk("RIFF", Buffer.concat([Buffer.from("WAVE"), ...chunks]))]);

/** `header`, and then zeros up to `size` that take no memory. */
export function padded(header: Blob, size: number) {
  const zeros = new Blob([Buffer.alloc(2 ** 22)]);
  const rest = size - header.size;
  return new Blob([
    header,
    ...Array(Math.floor(rest / zeros.size)).fill(zeros),
    zeros.slice(0, rest % zeros.size),
  ]);
}
