/** Finds the samples in a WAV file by walking its RIFF chunks. The samples themselves are not read. */
import type { Pcm } from "../../../protocol/audio-types.ts";
import { badAudio, CONVERSION_ADVICE } from "./bad-audio.ts";
import { readBytes } from "./bytes.ts";
import { ENCODINGS } from "./encodings.ts";
import {
  corruptWav,
  EXTENSIBLE_FORMAT_BYTES,
  type OtherFormat,
  parseFormat,
  type WavFormat,
} from "./wav-format.ts";

/** Real files have about ten. Each costs a read. */
const MAX_HEADER_CHUNKS = 256;
const RIFF_HEADER_BYTES = 12;
const CHUNK_HEADER_BYTES = 8;
const ID3_HEADER_BYTES = 10;
const MAX_CHUNK_BYTES = 0xffff_ffff;

interface Chunk {
  id: string;
  /** Of its body. */
  start: number;
  size: number;
}

const readView = async (file: Blob, start: number, length: number) =>
  new DataView(await readBytes(file, start, start + length));
const textOf = (view: DataView, start: number, end: number) =>
  String.fromCharCode(...new Uint8Array(view.buffer).subarray(start, end));
const cutShort = () => badAudio("is a WAV file that ends within its header. It may have been cut short.");

export async function openWav(file: Blob, signal: AbortSignal): Promise<Pcm | OtherFormat> {
  const start = await id3TagBytes(file);
  const riff = await readView(file, start, RIFF_HEADER_BYTES);
  const [container, form] = [textOf(riff, 0, 4), textOf(riff, 8, 12)];
  if (!["RIFF", "RF64", "BW64", "RIFX"].includes(container) || !"WAVE".startsWith(form))
    return { description: "not a WAV file" };
  if (container === "RIFX") return { description: "a big-endian WAV file" };

  let format: WavFormat | undefined;
  let data: Chunk | undefined;
  let rf64DataBytes: number | undefined;
  let position = start + RIFF_HEADER_BYTES;
  for (let count = 0; !format || !data; count++) {
    signal.throwIfAborted();
    if (count === MAX_HEADER_CHUNKS) throw corruptWav(`its header has over ${MAX_HEADER_CHUNKS} chunks`);
    const chunk = await readChunk(file, position);
    if (!chunk && data) throw corruptWav(`it has no "fmt " chunk`);
    if (!chunk || (chunk.id !== "data" && chunk.start + chunk.size > file.size)) throw cutShort();
    if (chunk.id === "data") {
      if (chunk.size === MAX_CHUNK_BYTES) chunk.size = rf64DataBytes ?? chunk.size;
      data = chunk;
    } else if (chunk.id === "fmt ") {
      const parsed = parseFormat(
        await readView(file, chunk.start, Math.min(chunk.size, EXTENSIBLE_FORMAT_BYTES)),
      );
      if ("description" in parsed) return parsed;
      format = parsed;
    } else if (chunk.id === "ds64" && chunk.size >= 16) {
      const sizes = await readView(file, chunk.start, 16);
      checkWholeFile(file, start + CHUNK_HEADER_BYTES + Number(sizes.getBigUint64(0, true)));
      rf64DataBytes = Number(sizes.getBigUint64(8, true));
    }
    position = endOf(chunk);
  }

  const bytes = await dataBytes(file, data);
  const frameBytes = format.channels * ENCODINGS[format.encoding].sampleBytes;
  return { ...format, data: file.slice(data.start, data.start + bytes - (bytes % frameBytes)) };
}

/** Some taggers put an ID3v2 tag before a WAV file, as they do before an MP3. */
async function id3TagBytes(file: Blob): Promise<number> {
  const header = await readView(file, 0, ID3_HEADER_BYTES);
  if (header.byteLength < ID3_HEADER_BYTES || textOf(header, 0, 3) !== "ID3") return 0;
  const bodyBytes = new Uint8Array(header.buffer, 6).reduce((size, byte) => size * 128 + (byte & 127), 0);
  const hasFooter = (header.getUint8(5) & 0x10) !== 0;
  return bodyBytes + ID3_HEADER_BYTES * (hasFooter ? 2 : 1);
}

/** Node 20's openAsBlob takes a file's size modulo 4 GiB, which would pass for a file that was cut short. */
function checkWholeFile(file: Blob, statedBytes: number): void {
  if (statedBytes > file.size && statedBytes % 2 ** 32 === file.size)
    throw badAudio(`is a WAV file of over 4 GiB, of which the Blob holds only a part. ${CONVERSION_ADVICE}`);
}

async function readChunk(file: Blob, position: number): Promise<Chunk | undefined> {
  const header = await readView(file, position, CHUNK_HEADER_BYTES);
  if (header.byteLength < CHUNK_HEADER_BYTES) return undefined;
  return { id: textOf(header, 0, 4), start: position + CHUNK_HEADER_BYTES, size: header.getUint32(4, true) };
}

/** A chunk of an odd size is padded with a byte. */
const endOf = ({ start, size }: Chunk) => start + size + (size % 2);

/**
 * A writer to a pipe cannot go back to state the size. It leaves 0, all ones, or about 2 GiB, and its samples
 * run to the end of the file. Such a size is believed only if another chunk follows it.
 */
async function dataBytes(file: Blob, data: Chunk): Promise<number> {
  const rest = file.size - data.start;
  if (data.size >= rest) return rest;
  const isPlaceholder =
    data.size === 0 || data.size === MAX_CHUNK_BYTES || Math.abs(data.size - 2 ** 31) <= 2 ** 17;
  if (!isPlaceholder) return data.size;
  const next = await readChunk(file, endOf(data));
  return next && /^[\w ]{4}$/.test(next.id) && next.start + next.size <= file.size ? data.size : rest;
}
