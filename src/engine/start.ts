/** The load as the caller's thread sees it: progress, an abort, and then an engine or an error. */
import { type LoadEvent, type OpenBackend, untilAborted } from "../protocol/backend.ts";
import { engineOver } from "./engine.ts";
import { type CheckedOptions, warnInConsole } from "./options.ts";
import type { Engine } from "./types.ts";

export async function startEngine(
  open: OpenBackend,
  options: Omit<CheckedOptions, "worker">,
): Promise<Engine> {
  const { signal: callerSignal, onProgress, onWarning = warnInConsole, ...request } = options;
  callerSignal?.throwIfAborted();

  // The backend gets a signal of its own, so that the caller's cannot reach it after the load.
  const load = new AbortController();
  const abort = () => load.abort(callerSignal?.reason);
  callerSignal?.addEventListener("abort", abort);
  let isLoaded = false;
  const onEvent = (event: LoadEvent) => {
    try {
      if (load.signal.aborted) return;
      if ("phase" in event) onProgress?.(event);
      else onWarning(event);
    } catch (error) {
      // Later events, such as the image encoder's, have no load to end.
      if (isLoaded) console.error(error);
      else load.abort(error);
    }
  };

  const opening = open(request, { signal: load.signal, onEvent });
  try {
    const naming = { modelName: nameOf(request.location), onWarning };
    return await untilAborted(
      opening.then((backend) => engineOver(backend, naming)),
      load.signal,
    );
  } catch (error) {
    // A load that is aborted too late still finishes, so dispose of it.
    opening.then((backend) => backend.dispose()).catch(() => {});
    throw error;
  } finally {
    isLoaded = true;
    callerSignal?.removeEventListener("abort", abort);
  }
}

/** A URL's query may hold a signature, which must not reach replies or logs. */
export const withoutQuery = (location: string) => location.replace(/\?.*/, "");

/** The `model` of replies. */
function nameOf(location: CheckedOptions["location"]): string {
  if (typeof location === "string") return withoutQuery(location);
  if ("kind" in location) return location.name;
  // The name of the picked folder, or of a GGUF file or its splits.
  const names = new Set(location.map(([path]) => path.replace(/\/.*|(-\d+-of-\d+)?\.gguf$/i, "")));
  return names.size === 1 ? [...names].join() : "picked files";
}
