/** What went wrong, as a string that programs can rely on. */
export type ErrorCode =
  | "no-webgpu"
  | "invalid-option"
  | "invalid-request"
  | "model-not-found"
  | "access-denied"
  | "download-failed"
  | "cache-failed"
  | "invalid-file"
  | "invalid-config"
  | "unsupported-architecture"
  | "unsupported-config"
  | "missing-tensor"
  | "invalid-tensor"
  | "invalid-graph"
  | "template-failed"
  | "context-overflow"
  | "out-of-memory"
  | "gpu-error"
  | "device-lost"
  | "worker-failed"
  | "disposed";

/** The library's one error class. The message names the cause; `code` says what kind it is. */
export class ShaderLMError extends Error {
  override readonly name = "ShaderLMError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** A problem that ends neither the load nor the request. */
export interface LoadWarning {
  code:
    | "cache-unavailable"
    | "offline"
    | "rate-limited"
    | "retrying"
    | "unchecked"
    | "kernel-fallback"
    | "worker-fallback"
    | "unused-head"
    | "unused-adapter";
  message: string;
}

export const hasCode = (error: unknown, code: ErrorCode): boolean =>
  error instanceof ShaderLMError && error.code === code;

/** Runs an `import()` in the caller's thread, and gives its failure a code. */
export async function onDemand<Module>(load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    throw "ServiceWorkerGlobalScope" in globalThis
      ? new ShaderLMError("worker-failed", 'A service worker must use "shaderlm/service-worker".', {
          cause,
        })
      : new ShaderLMError("download-failed", `The library's code did not load: ${cause}`, { cause });
  }
}
