/** The load as the caller's thread sees it: progress, an abort, and then an engine or an error. */
import { type OpenBackend, untilAborted } from "./backend.ts";
import { engineOver } from "./engine.ts";
import type { LoadProgress } from "./load-types.ts";
import type { CheckedOptions } from "./options.ts";
import type { Engine } from "./types.ts";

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
