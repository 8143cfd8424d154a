/** Says what a load would take, from a model's headers alone. It stores nothing. */

import { refuseOtherFormats } from "../checkpoint/safetensors.ts";
import { type ErrorCode, ShaderLMError } from "../error.ts";
import { untilAborted } from "../protocol/backend.ts";
import { CachedSource } from "../sources/cache/cached-source.ts";
import { lengthOf } from "../sources/cache/ranges.ts";
import { sizeModel } from "../tasks/size.ts";
import type { ModelInspection } from "./load-types.ts";
import { type CheckedOptions, warnInConsole } from "./options.ts";
import { browser, openSource, type Platform } from "./platform.ts";

/** These say nothing about the model. */
const NO_VERDICT: readonly ErrorCode[] = ["invalid-option", "access-denied", "download-failed"];

export async function inspect(
  options: CheckedOptions,
  platform: Platform = browser,
): Promise<ModelInspection> {
  const { signal: callerSignal, onWarning = warnInConsole } = options;
  callerSignal?.throwIfAborted();
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, callerSignal ?? done.signal]);
  const source = await untilAborted(openSource(platform, options, { signal, onWarning }), signal);

  async function measure(): Promise<ModelInspection> {
    await refuseOtherFormats(source);
    const gpu = await platform.gpu();
    const { reads, ...size } = await sizeModel(source, { ...options, gpu, onProgress: undefined });
    const cachedBytes = source instanceof CachedSource ? await source.bytesHeldOf(reads) : 0;
    return { supported: true, ...size, downloadBytes: lengthOf(reads), cachedBytes };
  }

  try {
    return await untilAborted(measure(), signal);
  } catch (error) {
    if (!(error instanceof ShaderLMError) || NO_VERDICT.includes(error.code)) throw error;
    return { supported: false, code: error.code, reason: error.message };
  } finally {
    done.abort();
    source.close?.();
  }
}
