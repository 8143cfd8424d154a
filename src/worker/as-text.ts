/** Messages as text, for an extension's port, which carries only JSON. */
import { parse, stringifyAsync } from "devalue";

/** In base64, this is a third of the longest string that V8 can hold, and so is safe to join and to parse. */
const MAX_BINARY_BYTES = 128 * 2 ** 20;

/** Unlike `instanceof`, this also knows the values of another realm, such as an iframe. */
const isOneOf = (value: unknown, ...types: string[]) => types.includes(Object(value)[Symbol.toStringTag]);

export function toText(message: unknown): Promise<string> {
  let binaryBytes = 0;
  function count(bytes: number): void {
    binaryBytes += bytes;
    if (binaryBytes > MAX_BINARY_BYTES)
      throw new Error(`its files and samples are over the limit of ${MAX_BINARY_BYTES / 2 ** 20} MiB`);
  }
  function fileParts(file: Blob): FileParts<Promise<ArrayBuffer>> {
    count(file.size);
    const bytes = file.arrayBuffer();
    // Another part of the message may fail before this one is awaited.
    bytes.catch(() => {});
    return [bytes, file.type, (file as File).name ?? ""];
  }
  return stringifyAsync(message, {
    File: (value) => isOneOf(value, "Blob", "File") && fileParts(value),
    Bitmap: (value) => isOneOf(value, "ImageBitmap") && [asPng(value)],
    // Left to itself, devalue would send the whole buffer that a view is a part of, and refuse a shared one.
    Copy(value) {
      if (!isOneOf(value, "Float32Array", "Uint8Array")) return false;
      if (value.byteLength < value.buffer.byteLength || isOneOf(value.buffer, "SharedArrayBuffer"))
        return [value.slice()];
      count(value.byteLength);
      return false;
    },
    // devalue refuses this key, which a JSON schema may have as the name of a property.
    Entries: (value) => Object.hasOwn(Object(value), "__proto__") && Object.entries(value),
  });
}

export function fromText(text: string): unknown {
  return parse(text, {
    File: ([bytes, type, name]: FileParts<ArrayBuffer>) => new File([bytes], name, { type }),
    Bitmap: ([png]) => png,
    Copy: ([copy]) => copy,
    Entries: Object.fromEntries,
  });
}

type FileParts<Bytes> = [bytes: Bytes, type: string, name: string];

function asPng(bitmap: ImageBitmap): Promise<Blob> {
  const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  return canvas.convertToBlob();
}
