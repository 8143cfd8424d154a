/** Pictures as text, for exports. */

import { findPicture } from "./store.ts";

/**
 * Returns undefined if the picture is not on this device. The URL comes as a Blob, which a browser may keep on
 * disk.
 */
export async function dataUrlOf(id: string): Promise<Blob | undefined> {
  const blob = await findPicture(id);
  if (!blob) return undefined;
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  await new Promise((resolve) => reader.addEventListener("loadend", resolve));
  return typeof reader.result === "string" ? new Blob([reader.result]) : undefined;
}

/** Undefined for anything but a `data:` URL in base64. Nothing is fetched, and the stated type is dropped. */
export function blobOf(dataUrl: unknown): Blob | undefined {
  const header = typeof dataUrl === "string" && /^data:[\w/+.-]*;base64,/.exec(dataUrl);
  if (!header) return undefined;
  try {
    const binary = atob(header.input.slice(header[0].length));
    const bytes = new Uint8Array(binary.length);
    for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
    return new Blob([bytes]);
  } catch {
    return undefined;
  }
}
