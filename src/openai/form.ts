/**
 * The multipart body of an audio route, as the object that its endpoint takes. `Request.formData` will not do: it
 * parses millions of fields before they can be counted, and Node 20's refuses the headers that .NET writes.
 */
import { ShaderLMError } from "../error.ts";

const MAX_FIELDS = 100;
const MAX_HEADER_BYTES = 8192;
/** It holds the longest prompt. */
const MAX_TEXT_BYTES = 2 ** 20;
const BOUNDARY = /^\s*multipart\/form-data\s*;(?:.*;)?\s*boundary="?([^";]+)/i;
const DISPOSITION = /^content-disposition:[^;]*(.*)$/im;
const PARAMETER = /;\s*([\w*]+)=(?:"([^"]*)"|([^;\s]*))/g;

type Bytes = Uint8Array<ArrayBuffer>;

const badForm = (problem: string) => new ShaderLMError("invalid-request", `The form ${problem}.`);

export async function readForm(request: Request): Promise<Record<string, unknown>> {
  const [, boundary] = BOUNDARY.exec(request.headers.get("content-type") ?? "") ?? [];
  if (!boundary) throw badForm("must be sent as multipart/form-data, with its boundary in the Content-Type");
  const fields = new Map<string, unknown>();
  for (const part of partsOf(new Uint8Array(await request.arrayBuffer()), boundary.trim())) {
    const [key, value] = readPart(part);
    const name = key.replace(/\[\]$/, "");
    if (name !== key || name === "timestamp_granularities")
      fields.set(name, [fields.get(name) ?? [], value].flat());
    else if (!fields.has(name)) fields.set(name, typedValue(name, value));
    else throw badForm(`has "${name.slice(0, 60)}" twice`);
  }
  return Object.fromEntries(fields);
}

/** Where `text` ends in `bytes`, or -1. Horspool's search passes over most of a file's bytes unread. */
function endOf(text: string, bytes: Bytes, from = 0): number {
  const wanted = new TextEncoder().encode(text);
  const last = wanted.length - 1;
  const shifts = new Uint32Array(256).fill(wanted.length);
  for (const [index, byte] of wanted.subarray(0, last).entries()) shifts[byte] = last - index;
  for (
    let start = from;
    start + last < bytes.length;
    start += shifts[bytes[start + last] as number] as number
  ) {
    let matched = 0;
    while (matched < wanted.length && bytes[start + matched] === wanted[matched]) matched++;
    if (matched === wanted.length) return start + matched;
  }
  return -1;
}

/** Each part starts with the line break after its boundary. The last boundary is followed by "--". */
function* partsOf(body: Bytes, boundary: string): Generator<Bytes> {
  const delimiter = `\r\n--${boundary}`;
  let start = endOf(`--${boundary}`, body.subarray(0, MAX_HEADER_BYTES));
  for (let count = 0; start < 0 || endOf("--", body.subarray(start, start + 2)) < 0; count++) {
    if (count === MAX_FIELDS) throw badForm(`has over ${MAX_FIELDS} fields`);
    const end = start < 0 ? start : endOf(delimiter, body, start);
    if (end < 0) throw badForm("is cut short, or lacks the boundary that its Content-Type names");
    // With the next line break, which may be the one that ends the headers of an empty part.
    yield body.subarray(start, end - delimiter.length + 2);
    start = end;
  }
}

function readPart(part: Bytes): [name: string, value: string | Blob] {
  const start = endOf("\r\n\r\n", part.subarray(0, MAX_HEADER_BYTES));
  const [, disposition = ""] =
    DISPOSITION.exec(new TextDecoder().decode(part.subarray(0, Math.max(start, 0)))) ?? [];
  // The first of each stands, since clients escape the quotes in a filename in different ways.
  const parameters = new Map(
    [...disposition.matchAll(PARAMETER)]
      .reverse()
      .map(([, key = "", quoted, bare]) => [key.toLowerCase(), quoted ?? bare]),
  );
  const name = parameters.get("name");
  if (!name) throw badForm("has a part with no name in its Content-Disposition");
  const content = part.subarray(start, -2);
  if (parameters.has("filename") || parameters.has("filename*")) return [name, new Blob([content])];
  if (name === "file")
    throw badForm(`has text as its "file". Send the audio with a filename, as curl -F file=@talk.wav does`);
  if (content.length > MAX_TEXT_BYTES) throw badForm(`has a text field of over ${MAX_TEXT_BYTES} bytes`);
  return [name, new TextDecoder().decode(content)];
}

/** A form holds only text, so these fields are read as JSON would give them. The endpoint refuses what is left. */
function typedValue(name: string, value: string | Blob): unknown {
  if (typeof value !== "string" || name === "prompt") return value;
  const text = value.trim();
  if (text === "") return undefined;
  if (name === "temperature" && !Number.isNaN(Number(text))) return Number(text);
  // Python writes "True".
  return name === "stream" && /^(true|false)$/i.test(text) ? text.toLowerCase() === "true" : value;
}
