/** The tiny Whispers that e2e/reference/whisper_tiny.py wrote, and the recordings that one of them recites. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";

export const folderOf = (name) => join(import.meta.dirname, "../fixtures", name);
export const referenceOf = (name) => JSON.parse(readFileSync(join(folderOf(name), "reference.json"), "utf8"));
export const pathOf = (name) => join(import.meta.dirname, `../recordings/austen-${name}.wav`);

export const RECITER = folderOf("multilingual");
export const OPTIONS = { kernels: "portable", quantization: "none" };

/** These files are 16-bit mono at 16 kHz, after a header of 44 bytes. */
export function samplesOf(name) {
  const { buffer } = new Uint8Array(readFileSync(pathOf(name)).subarray(44));
  return Float32Array.from(new Int16Array(buffer), (sample) => sample / 32768);
}

export const audioOf = (samples) => ({ samples, sampleRate: 16_000 });
export const LONG = new File([readFileSync(pathOf("0870"))], "long.wav");
export const SHORT = new File([readFileSync(pathOf("0880"))], "short.wav");

/** A tensor of reference.safetensors, as rows. */
export function tensorOf(name, tensor) {
  const file = readFileSync(join(folderOf(name), "reference.safetensors"));
  const start = 8 + Number(file.readBigUInt64LE());
  const { shape, data_offsets } = JSON.parse(file.toString("utf8", 8, start))[tensor];
  const values = new Float32Array(new Uint8Array(file.subarray(start).subarray(...data_offsets)).buffer);
  return Array.from({ length: shape[0] }, (_, row) => values.subarray(row * shape[1], (row + 1) * shape[1]));
}

export const textOf = ({ segments }) =>
  segments
    .map(({ text }) => text)
    .join("")
    .trim();

/** Text and times are equal, and the mean log-probability of each window is within `slack`. */
export function expectHeard(reply, reference, slack = 5e-3) {
  const essence = ({ segments }) => segments.map(({ start, end, text }) => ({ start, end, text }));
  expect(essence(reply)).toEqual(essence(reference));
  expect(reply.text).toBe(textOf(reference));
  for (const [index, { avg_logprob }] of reference.segments.entries())
    expect(Math.abs(reply.segments[index].avg_logprob - avg_logprob)).toBeLessThan(slack);
}

export const failure = (code, message) => ({
  name: "ShaderLMError",
  code,
  message: expect.stringMatching(message),
});
