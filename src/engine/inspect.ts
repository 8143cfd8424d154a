/** Says what a load would take, from a model's headers alone. It stores nothing. */

import { readArchitecture } from "../../models/index.ts";
import type { ModelFiles } from "../checkpoint/types.ts";
import { planReads } from "../checkpoint/upload-plan.ts";
import { bytesOf } from "../compiler/compile.ts";
import { compileToFit } from "../compiler/fit.ts";
import { type ErrorCode, ShaderLMError } from "../error.ts";
import { openDevice } from "../gpu/device.ts";
import { untilAborted } from "../protocol/backend.ts";
import type { Trace, Traced } from "../protocol/trace.ts";
import { lengthOf } from "../sources/ranges.ts";
import type { Source } from "../sources/source.ts";
import { readTask, type TaskOptions, withVision } from "../tasks/choose.ts";
import { describeCompiled } from "../tasks/describe.ts";
import { listGgufFiles } from "./gguf-files.ts";
import type { ModelInspection } from "./load-types.ts";
import { withModelFiles } from "./model-files.ts";
import { type CheckedOptions, warnInConsole } from "./options.ts";
import { browser, type Platform } from "./platform.ts";

/** These errors are rethrown, since they do not mean that the model is unsupported. */
const NO_VERDICT: readonly ErrorCode[] = ["invalid-option", "access-denied", "download-failed"];

export async function inspect(
  options: CheckedOptions,
  platform: Platform = browser,
): Promise<ModelInspection> {
  const { signal: callerSignal, onWarning = warnInConsole } = options;
  callerSignal?.throwIfAborted();
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, callerSignal ?? done.signal]);
  let isFound = false;
  let offer: Pick<ModelInspection, "ggufFiles"> = {};

  async function onOpen(source: Source, location: CheckedOptions["location"]): Promise<void> {
    if (location !== options.location) return;
    const ggufFiles = await listGgufFiles(source, options);
    offer = ggufFiles.length > 0 ? { ggufFiles } : {};
  }

  async function measure(open: () => Promise<ModelFiles>): Promise<ModelInspection> {
    isFound = true;
    const modelFiles = await open();
    const { task: chosen, maxPositions } = await readModel(modelFiles, { ...options, onWarning });
    const { task = chosen, vision } = options.vision ? await withVision(chosen, modelFiles, options) : {};
    const device = await openDevice(await platform.gpu(), options);
    device.destroy();
    const compiled = compileToFit(task.graphs, { ...options, capabilities: device.capabilities });
    const reads = [
      ...planReads(compiled.resources, task.weights.checkpoint),
      ...(vision?.reads(compiled) ?? []),
    ].flatMap(({ ranges }) => ranges);
    return {
      supported: true,
      ...describeCompiled(task, compiled),
      maxPositions,
      gpuBytes: bytesOf(compiled) + (vision?.gpuBytes(compiled) ?? 0),
      downloadBytes: lengthOf(reads),
      cachedBytes: (await modelFiles.source.cachedBytesOf?.(reads)) ?? 0,
    };
  }

  try {
    const measuring = withModelFiles(platform, { ...options, signal, onWarning, onOpen }, measure);
    return { ...(await untilAborted(measuring, signal)), ...offer };
  } catch (error) {
    if (!isFound || !(error instanceof ShaderLMError) || NO_VERDICT.includes(error.code)) throw error;
    return { supported: false, code: error.code, reason: error.message, ...offer };
  } finally {
    done.abort();
  }
}

/** A family reads its number of positions from the config. A user's architecture gives it as it is traced. */
async function readModel(modelFiles: ModelFiles, options: TaskOptions) {
  const { files } = modelFiles;
  const { trace: traceOwn } = options;
  let traced: Traced | undefined;
  const trace: Trace | undefined =
    traceOwn &&
    (async (headers) => {
      traced = await traceOwn(headers);
      return traced;
    });
  const task = await readTask(modelFiles, { ...options, trace });
  const { maxPositions } = traced ?? (await readArchitecture((await files.readJson("config.json")) ?? {}));
  return { task, maxPositions };
}
