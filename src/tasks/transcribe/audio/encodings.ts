/** How each encoding stores a sample. */
import type { Pcm } from "../../../protocol/audio-types.ts";

export type Samples = Int16Array | Int32Array | Float32Array | Float64Array;

interface Encoding {
  sampleBytes: number;
  /** The value of `decode`'s samples that stands for 1. */
  fullScale: number;
  decode(bytes: ArrayBuffer): Samples;
}

export const ENCODINGS: Record<Pcm["encoding"], Encoding> = {
  u8: byteEncoding((byte) => (byte - 128) * 256),
  s16: { sampleBytes: 2, fullScale: 2 ** 15, decode: (bytes) => new Int16Array(bytes) },
  s24: { sampleBytes: 3, fullScale: 2 ** 31, decode: widen24 },
  s32: { sampleBytes: 4, fullScale: 2 ** 31, decode: (bytes) => new Int32Array(bytes) },
  f32: { sampleBytes: 4, fullScale: 1, decode: (bytes) => new Float32Array(bytes) },
  f64: { sampleBytes: 8, fullScale: 1, decode: (bytes) => new Float64Array(bytes) },
  "a-law": byteEncoding(expandALaw),
  "mu-law": byteEncoding(expandMuLaw),
};

export function frameCount({ data, encoding, channels }: Pcm): number {
  if (ArrayBuffer.isView(data)) return data.length;
  return Math.floor(data.size / (channels * ENCODINGS[encoding].sampleBytes));
}

/** `expand` gives a byte's value as a 16-bit integer. */
function byteEncoding(expand: (byte: number) => number): Encoding {
  const table = Int16Array.from({ length: 256 }, (_, byte) => expand(byte));
  const decode = (bytes: ArrayBuffer) => {
    const samples = new Int16Array(new Uint8Array(bytes));
    for (let at = 0; at < samples.length; at++) samples[at] = table[samples[at] as number] as number;
    return samples;
  };
  return { sampleBytes: 1, fullScale: 2 ** 15, decode };
}

function widen24(bytes: ArrayBuffer): Int32Array {
  const view = new DataView(bytes);
  const samples = new Int32Array(bytes.byteLength / 3);
  for (let at = 0; at < samples.length; at++)
    samples[at] = (view.getUint8(3 * at) << 8) | (view.getUint16(3 * at + 1, true) << 16);
  return samples;
}

/** G.711 is a tiny float: a sign, three bits of exponent and four of mantissa. A-law inverts every other bit. */
function expandALaw(byte: number): number {
  const code = byte ^ 0x55;
  const exponent = (code >> 4) & 7;
  const fraction = (code & 15) * 16 + 8;
  const magnitude = exponent === 0 ? fraction : (256 + fraction) << (exponent - 1);
  return code & 0x80 ? magnitude : -magnitude;
}

/** Mu-law inverts every bit, and adds 132 to the magnitude before it is coded. */
function expandMuLaw(byte: number): number {
  const code = byte ^ 0xff;
  const magnitude = (((code & 15) * 8 + 132) << ((code >> 4) & 7)) - 132;
  return code & 0x80 ? -magnitude : magnitude;
}
