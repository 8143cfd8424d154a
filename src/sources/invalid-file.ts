/** The error for a file that is not what its name says, and the two usual reasons for that. */

import { ShaderLMError } from "../error.ts";
import type { Source } from "./source.ts";

type Named = Pick<Source, "name">;

/** For configs, templates and tokenizers, which are read whole. The largest published ones have 35 MB. */
export const MAX_SMALL_FILE_BYTES = 100_000_000;

/** `problem` continues a sentence whose subject is the file. */
export function invalidFile(source: Named, path: string, problem: string, cause?: unknown): ShaderLMError {
  return new ShaderLMError("invalid-file", `${path} of ${source.name} ${problem}.`, { cause });
}

export function tooLarge(source: Named, path: string): ShaderLMError {
  return invalidFile(source, path, `is over the limit of ${MAX_SMALL_FILE_BYTES} bytes`);
}

/** Throws if a file is a Git LFS pointer or an HTML page, which a failed download leaves in place of the real file. */
export function refusePlaceholder(source: Named, path: string, firstBytes: Uint8Array): void {
  const opening = new TextDecoder().decode(firstBytes.subarray(0, 200));
  if (opening.startsWith("version https://git-lfs")) {
    throw invalidFile(source, path, "is a Git LFS pointer, not the file itself: run `git lfs pull`");
  }
  if (/^\s*<(!doctype html|html)/i.test(opening)) {
    throw invalidFile(source, path, "is an HTML page, not the file itself");
  }
}
