/**
 * The JSON file of "Export all". Each picture has a line of its own, and is written and read by itself: a hundred
 * photos are more than the longest string that a browser can make.
 */

import { blobOf, dataUrlOf } from "../pictures/data-url.ts";
import { formatBytes } from "../wording.ts";

export const FORMAT = "shaderlm-chats";
/** About the longest string that a browser can make. */
const MAX_TEXT_CHARACTERS = 500e6;
/** Matches by indentation: any string inside a chat is indented further. */
const PICTURE_LINE = /^ {4}"(data:[^"\\]*)"(,?)\r?$/;

const FOREIGN = "It is not an export of this page.";
const DAMAGED = "It is damaged, cut short or not an export of this page.";

interface Exported {
  records: unknown[];
  /** Not yet checked: they may be any bytes. */
  pictures: Blob[];
}

export async function writeExport(records: unknown[], pictureIds: string[]): Promise<Blob> {
  const text = JSON.stringify({ format: FORMAT, chats: records }, null, 2);
  const lines: BlobPart[] = [];
  for (const id of pictureIds) {
    const dataUrl = await dataUrlOf(id);
    if (dataUrl) lines.push(lines.length > 0 ? ',\n    "' : '\n    "', dataUrl, '"');
  }
  if (lines.length === 0) return new Blob([text]);
  return new Blob([text.slice(0, -"\n}".length), ',\n  "pictures": [', ...lines, "\n  ]\n}"]);
}

/** Returns the reason, as a string, if the file cannot be imported. */
export async function readExport(file: Blob): Promise<Exported | string> {
  try {
    if (!/^\s*[{[]/.test(await file.slice(0, 100).text())) return DAMAGED;
    const blobs: Blob[] = [];
    const kept: string[] = [];
    let characters = 0;
    for await (const line of linesOf(file)) {
      const [, dataUrl, comma] = PICTURE_LINE.exec(line) ?? [];
      const blob = blobOf(dataUrl);
      if (blob) blobs.push(blob);
      kept.push(blob ? `null${comma}` : line);
      characters += blob ? 0 : line.length;
      if (characters > MAX_TEXT_CHARACTERS) return `Its text is over ${formatBytes(MAX_TEXT_CHARACTERS)}.`;
    }
    const { format, chats, pictures }: Record<string, unknown> = Object(JSON.parse(kept.join("\n")));
    if (format !== FORMAT || !Array.isArray(chats)) return FOREIGN;
    // Another program may have reformatted the file, so that its pictures are not one to a line.
    if (Array.isArray(pictures)) blobs.push(...pictures.flatMap((dataUrl) => blobOf(dataUrl) ?? []));
    return { records: chats, pictures: blobs };
  } catch {
    return DAMAGED;
  }
}

async function* linesOf(file: Blob): AsyncGenerator<string> {
  const reader = file.stream().pipeThrough(new TextDecoderStream()).getReader();
  let line = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const [rest, ...starts] = chunk.value.split("\n");
    line += rest;
    for (const start of starts) {
      yield line;
      line = start;
    }
  }
  yield line;
}
