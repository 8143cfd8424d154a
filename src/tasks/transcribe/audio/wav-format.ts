/** Reads a WAV file's "fmt " chunk. */
import type { Pcm } from "../../../protocol/audio-types.ts";
import { badAudio, CONVERSION_ADVICE } from "./bad-audio.ts";
import { MAX_SAMPLE_RATE, MIN_SAMPLE_RATE } from "./limits.ts";

export type WavFormat = Omit<Pcm, "data">;

/** A file that is left to the browser's decoders. */
export interface OtherFormat {
  /** Completes "The file is …". */
  description: string;
}

const PLAIN_FORMAT_BYTES = 16;
export const EXTENSIBLE_FORMAT_BYTES = 40;
const WAVE_FORMAT_EXTENSIBLE = 0xfffe;

/** By format tag, and then by the bytes of a sample. */
const ENCODINGS_BY_TAG: Record<number, Record<number, Pcm["encoding"]>> = {
  1: { 1: "u8", 2: "s16", 3: "s24", 4: "s32" },
  3: { 4: "f32", 8: "f64" },
  6: { 1: "a-law" },
  7: { 1: "mu-law" },
};
const CODEC_NAMES: Record<number, string> = { 2: "ADPCM", 17: "IMA ADPCM", 49: "GSM", 85: "MP3" };

export const corruptWav = (reason: string) => badAudio(`is a corrupt WAV file: ${reason}.`);

export function parseFormat(chunk: DataView): WavFormat | OtherFormat {
  const isExtensible = chunk.byteLength >= 2 && chunk.getUint16(0, true) === WAVE_FORMAT_EXTENSIBLE;
  if (chunk.byteLength < (isExtensible ? EXTENSIBLE_FORMAT_BYTES : PLAIN_FORMAT_BYTES))
    throw corruptWav(`its "fmt " chunk has only ${chunk.byteLength} bytes`);
  // An extensible format's GUID starts with the plain tag.
  const tag = chunk.getUint16(isExtensible ? 24 : 0, true);
  const channels = chunk.getUint16(2, true);
  const sampleRate = chunk.getUint32(4, true);
  const frameBytes = chunk.getUint16(12, true);
  const bits = chunk.getUint16(14, true);

  if (channels === 0) throw corruptWav("it has 0 channels");
  if (sampleRate < MIN_SAMPLE_RATE || sampleRate > MAX_SAMPLE_RATE)
    throw badAudio(
      `has a sample rate of ${sampleRate} Hz, but it must be from ${MIN_SAMPLE_RATE} to ${MAX_SAMPLE_RATE}.`,
    );
  const encodings = ENCODINGS_BY_TAG[tag];
  if (!encodings)
    return { description: `a WAV file compressed with ${CODEC_NAMES[tag] ?? `codec 0x${tag.toString(16)}`}` };

  // Only the extensible format says where a sample lies in a wider container: in its high bits.
  const sampleBytes = frameBytes / channels;
  const fits = isExtensible ? bits <= 8 * sampleBytes : Math.ceil(bits / 8) === sampleBytes;
  if (!fits || bits === 0 || !Number.isInteger(sampleBytes))
    throw corruptWav(`a frame of ${channels} x ${bits} bits cannot take ${frameBytes} bytes`);
  const encoding = encodings[sampleBytes];
  if (!encoding)
    throw badAudio(`is a WAV file of ${bits}-bit samples, which are not read. ${CONVERSION_ADVICE}`);
  return { encoding, channels, sampleRate };
}
