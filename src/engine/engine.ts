/**
 * The public `Engine` over a backend. Checking arguments, shaping replies and rejecting on an abort all
 * happen here, in the caller's thread, so they are the same with a worker and without one.
 */
import { ShaderLMError } from "../error.ts";
import { type Backend, type Call, type OpenBackend, untilAborted } from "./backend.ts";
import { chatDialect, completionDialect, endpoint } from "./endpoints.ts";
import { aString, check } from "./fields.ts";
import type { CheckedOptions } from "./options.ts";
import { readIds } from "./request.ts";
import type { Engine, LoadProgress } from "./types.ts";

export async function startEngine(
  open: OpenBackend,
  options: Omit<CheckedOptions, "worker">,
): Promise<Engine> {
  const { signal: callerSignal, onProgress, ...request } = options;
  callerSignal?.throwIfAborted();

  // The backend gets a signal of its own, so that the caller's cannot reach it after the load.
  const load = new AbortController();
  const abort = () => load.abort(callerSignal?.reason);
  callerSignal?.addEventListener("abort", abort);
  const onEvent = (progress: LoadProgress) => {
    try {
      if (!load.signal.aborted) onProgress?.(progress);
    } catch (error) {
      load.abort(error);
    }
  };

  // Replies get logged, and a URL's query may hold a signature.
  const modelName = request.location.replace(/\?.*/, "");
  const opening = open(request, { signal: load.signal, onEvent });
  try {
    return engineOver(await untilAborted(opening, load.signal), modelName);
  } catch (error) {
    // A load that was past stopping still finishes, and nobody else will free it.
    opening.then((backend) => backend.dispose()).catch(() => {});
    throw error;
  } finally {
    callerSignal?.removeEventListener("abort", abort);
  }
}

function engineOver(backend: Backend, modelName: string): Engine {
  const { info } = backend;
  const { vocabularySize } = info;
  const disposal = new AbortController();
  const lifetime = disposal.signal;
  let disposed: Promise<void> | undefined;

  const call: Call = async (name, input, context) => {
    context.signal.throwIfAborted();
    return untilAborted(backend.call(name, input, context), context.signal);
  };
  // A signal for each call: Node warns of a leak when many listeners wait on one.
  const whileAlive = () => ({ signal: AbortSignal.any([lifetime]) });
  const host = { call, modelName, vocabularySize, lifetime };

  return {
    info: structuredClone(info),
    chat: { completions: endpoint(chatDialect, host) },
    completions: endpoint(completionDialect, host),
    logits: async (ids) => call("logits", readIds(ids, "ids", vocabularySize), whileAlive()),
    tokenize: async (text) =>
      call("tokenize", check(text, aString, "The text", "invalid-request"), whileAlive()),
    detokenize: async (ids) => call("detokenize", readIds(ids, "ids", vocabularySize), whileAlive()),
    dispose: () => {
      disposal.abort(new ShaderLMError("disposed", "The engine has been disposed of."));
      disposed ??= backend.dispose();
      return disposed;
    },
  };
}
