/** Decodes `data:` URLs without `fetch`, which a content security policy may forbid. */
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage } from "./bad-image.ts";
import { checkFileBytes } from "./limits.ts";

/** The media type is ignored, since it is often wrong. */
export function bytesOfDataUrl(url: string): Bytes {
  const comma = url.indexOf(",");
  if (comma < 0) throw new BadImage(`is a data: URL without a comma. Write "data:image/jpeg;base64,...".`);
  // Half the length is under the size of the file, even with line breaks and escapes in its base64.
  checkFileBytes(url.length / 2);
  const text = unescaped(url.slice(comma + 1));
  // No image file begins with this many letters, so they are base64 even if the URL does not say so.
  const isBase64 = /base64\s*$/i.test(url.slice(0, comma)) || /^[\w+/-]{16}/.test(text);
  const binary = isBase64 ? fromBase64(text) : text;
  checkFileBytes(binary.length);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

/** Each escape is one byte, where `decodeURIComponent` would insist on UTF-8. */
const unescaped = (text: string) => (text.includes("%") ? unescape(text) : text);

/** `atob` allows whitespace and missing padding, but not the URL-safe alphabet. */
function fromBase64(text: string): string {
  try {
    return atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  } catch {
    const [stray] = /[^\w+/=\t\n\f\r -]/.exec(text) ?? [];
    const reason = stray
      ? `it has the character ${JSON.stringify(stray)}`
      : "it is cut short or wrongly padded";
    const isDoubled = /^\s*data:/i.test(text);
    throw new BadImage(`is not valid base64: ${isDoubled ? `it has "data:" twice` : reason}.`);
  }
}
