/** The error for a file that is not what its name says, and the two usual reasons for that. */

import { ShaderLMError } from "../error.ts";
import type { Source } from "./source.ts";

/** `problem` continues a sentence whose subject is the file. */
export function invalidFile(source: Source, path: string, problem: string, cause?: unknown): ShaderLMError {
  return new ShaderLMError("invalid-file", `${path} of ${source.name} ${problem}.`, { cause });
}

/** Throws if a file begins as one of those that a download gone wrong leaves in place of the real one. */
export function refusePlaceholder(source: Source, path: string, firstBytes: Uint8Array): void {
  const opening = new TextDecoder().decode(firstBytes.subarray(0, 200));
  if (opening.startsWith("version https://git-lfs")) {
    throw invalidFile(source, path, "is a Git LFS pointer, not the file itself: run `git lfs pull`");
  }
  if (/^\s*<(!doctype html|html)/i.test(opening)) {
    throw invalidFile(source, path, "is an HTML page, not the file itself");
  }
}
