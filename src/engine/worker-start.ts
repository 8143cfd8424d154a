/**
 * Chooses the thread that a model runs in, and starts its worker. The worker's first message is the name of
 * a lock that it holds for life: no event tells a page that a worker was ended, but its lock comes free.
 */
import { onDemand, ShaderLMError } from "../error.ts";
import type { OpenBackend } from "../protocol/backend.ts";
import { workerBackend } from "../worker/client.ts";
import type { EngineOptions } from "./load-types.ts";

const NO_WORKER =
  "The engine's worker did not start. It needs worker.js beside the library's other files, " +
  "and a content security policy that allows it.";

/** Never revoked, since a worker starts its reader threads from its own URL. */
let blobUrl: string | undefined;

/** By default a page uses a worker, and falls back to its own thread if none starts. */
export function openInBrowser(wanted?: EngineOptions["worker"]): OpenBackend {
  return async (request, context) => {
    if (wanted && wanted !== true) {
      const { openOverPort, openShared } = await onDemand(() => import("../worker/port-client.ts"));
      return (wanted === "shared" ? openShared(startShared, openInBrowser()) : openOverPort(wanted))(
        request,
        context,
      );
    }
    if (wanted ?? typeof document !== "undefined") {
      try {
        const worker = await startOnThisOrigin().catch(startFromAnotherOrigin);
        if (!context.signal.aborted) return workerBackend(worker, request, context);
        worker.terminate();
      } catch (cause) {
        if (wanted) throw new ShaderLMError("worker-failed", NO_WORKER, { cause });
        const message = `${NO_WORKER} The model runs in the page's own thread.`;
        context.onEvent?.({ code: "worker-fallback", message });
      }
    }
    context.signal.throwIfAborted();
    // Imported on demand: a page that uses the worker never parses the engine itself.
    return (await onDemand(() => import("./load.ts"))).loadInBrowser(request, context);
  };
}

// Bundlers find the worker by the exact form that these two have.
function startShared(): SharedWorker {
  return new SharedWorker(new URL("./worker.ts", import.meta.url), { type: "module" });
}

async function startOnThisOrigin(): Promise<Worker> {
  return whenReady(new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));
}

/** A worker's script must have the page's origin. A blob has, and it may import the real script from a CDN. */
async function startFromAnotherOrigin(firstFailure: unknown): Promise<Worker> {
  if (import.meta.url.startsWith(`${origin}/`)) throw firstFailure;
  const script = `import ${JSON.stringify(import.meta.resolve("./worker.js"))}`;
  blobUrl ??= URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  return whenReady(new Worker(blobUrl, { type: "module" }));
}

function whenReady(worker: Worker): Promise<Worker> {
  const reportEnd = () => worker.dispatchEvent(new ErrorEvent("error", { message: "it was ended." }));
  return new Promise((resolve, reject) => {
    worker.onerror = (event) => {
      worker.terminate();
      reject(event);
    };
    worker.onmessage = ({ data: lock }: MessageEvent<string | null>) => {
      worker.onerror = worker.onmessage = null;
      if (lock) navigator.locks.request(lock, reportEnd);
      resolve(worker);
    };
  });
}
