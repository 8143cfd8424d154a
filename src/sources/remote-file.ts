/** A file's size, version and hash as its host states them, and the checks of a download against those. */
import { ShaderLMError } from "../error.ts";
import { GGUF_FILE } from "./gguf-choice.ts";
import { hexadecimal, sha256 } from "./sha256.ts";
import type { Bytes } from "./source.ts";

export interface RemoteFile {
  size: number;
  /** Differs whenever the content does. A small file's is its SHA-256 or its Git object id, or else the commit. */
  version: string;
  sha256?: string;
}

export const SHA_1 = /^[0-9a-f]{40}$/;
export const SHA_256 = /^[0-9a-f]{64}$/;

/** Checks a small file's size, and its hash if its version is a SHA-256 or a Git object id. */
export async function isContentOf({ size, version }: RemoteFile, bytes: Bytes, commit?: string) {
  if (bytes.length !== size) return false;
  if (SHA_256.test(version)) return version === (await sha256(bytes));
  if (!SHA_1.test(version) || version === commit) return true;
  const gitObject = await new Blob([`blob ${size}\0`, bytes]).arrayBuffer();
  return version === hexadecimal(new Uint8Array(await crypto.subtle.digest("SHA-1", gitObject)));
}

/**
 * The Hub hashes whole files only, so a check fetches what the model does not need, up to this many bytes. A GGUF file
 * is chosen by its size and has its image encoder in another file, so all of it is fetched.
 */
export function bytesWorthACheck(path: string, { size }: RemoteFile): number {
  return GGUF_FILE.test(path) ? size : Math.max(2 ** 20, size / 32);
}

export function wrongHash(sourceName: string, path: string): ShaderLMError {
  const message = `${path} of ${sourceName} does not have the SHA-256 that the Hub lists. The damaged download has been discarded: load it again.`;
  return new ShaderLMError("download-failed", message);
}

export function changedMeanwhile(sourceName: string, path: string): ShaderLMError {
  const message = `${path} of ${sourceName} changed during the download. Load it again.`;
  return new ShaderLMError("download-failed", message);
}
