/** The ways to retry a failed load through the cache, each with the source opened again. */
import { type ErrorCode, ShaderLMError } from "../../error.ts";

export type Remedy =
  /** Use the complete copy in the cache, since the host fails. */
  | "offline"
  /** Take the headers from the host, since the cached ones were never checked. */
  | "fetch-headers"
  /** Download a file that failed its check and was discarded, since an earlier load stored part of it. */
  | "fetch-discarded"
  /** Read a head that was taken for a copy of the embedding, and that the file's hash showed to differ. */
  | "read-copies";

export interface Recovery {
  readonly remedy: Remedy;
  readonly error: ShaderLMError;
}

/** The errors that a damaged header can cause. A GGUF header holds the config, the tokenizer and the chat template too. */
const HEADER_FAULTS: readonly ErrorCode[] = [
  "invalid-file",
  "missing-tensor",
  "invalid-tensor",
  "invalid-config",
  "unsupported-config",
  "unsupported-architecture",
  "template-failed",
];
/** The errors that a refusing or failing host can cause. */
const HOST_FAULTS: readonly ErrorCode[] = [
  "invalid-file",
  "download-failed",
  "access-denied",
  "model-not-found",
];

/** `remedy` is what the source has found worth a try, and `hasFallback` says that a cached copy can stand in. */
export function chooseRecovery(
  error: unknown,
  { remedy, hasFallback }: { remedy: Remedy | undefined; hasFallback: boolean },
): Recovery | undefined {
  if (!(error instanceof ShaderLMError)) return undefined;
  if (remedy && (remedy !== "fetch-headers" || HEADER_FAULTS.includes(error.code))) return { remedy, error };
  return hasFallback && HOST_FAULTS.includes(error.code) ? { remedy: "offline", error } : undefined;
}
