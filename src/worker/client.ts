/** The page's side of a worker. A call is one message out; its events and its end are pushed back. */

import { ShaderLMError } from "../error.ts";
import type { Backend, CallContext, LoadEvent, LoadRequest } from "../protocol/backend.ts";
import type { ModelInfo } from "../runtime/info.ts";
import type { Posted, WorkerRequest } from "./messages.ts";

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  onEvent?(event: unknown): void;
}

export type WorkerLike = Pick<Worker, "postMessage" | "addEventListener" | "terminate">;

export async function workerBackend(
  worker: WorkerLike,
  { trace, ...request }: LoadRequest,
  loadContext: CallContext<LoadEvent>,
): Promise<Backend> {
  const pending = new Map<number, Pending>();
  let nextId = 0;
  let info: ModelInfo;
  let closedBy: { error: unknown } | undefined;

  function close(error: unknown): void {
    closedBy ??= { error };
    worker.terminate();
    for (const call of pending.values()) call.reject(error);
  }

  function send<Result, Event>(message: WorkerRequest, context?: CallContext<Event>): Promise<Result> {
    if (closedBy) return Promise.reject(closedBy.error);
    const id = nextId++;
    const abort = () => {
      worker.postMessage({ id, kind: "abort" });
      pending.get(id)?.reject(context?.signal.reason);
    };
    context?.signal.addEventListener("abort", abort);
    return new Promise<Result>((resolve, reject) => {
      pending.set(id, { resolve, reject, onEvent: context?.onEvent });
      worker.postMessage({ id, ...message });
    }).finally(() => {
      pending.delete(id);
      context?.signal.removeEventListener("abort", abort);
    });
  }

  worker.addEventListener("message", ({ data: reply }: MessageEvent<Posted>) => {
    info = reply.info ?? info;
    const call = pending.get(reply.id);
    // The load, which is call 0, goes on to report the image encoder's.
    if (reply.kind === "event") (reply.id === 0 ? loadContext : call)?.onEvent?.(reply.event as never);
    else if (reply.kind === "trace")
      trace?.(reply.headers)
        .then((traced) => worker.postMessage({ id: reply.id, kind: "traced", traced }))
        .catch(call?.reject);
    else if (reply.kind === "result") call?.resolve(reply.result);
    else call?.reject(new ShaderLMError(reply.code, reply.message));
  });
  worker.addEventListener("messageerror", () => close(workerFailed("a message from it could not be read.")));
  worker.addEventListener("error", (event) => close(workerFailed(event.message)));

  try {
    info = await send<ModelInfo, LoadEvent>({ kind: "load", request, asksToTrace: !!trace }, loadContext);
    return {
      get info() {
        return info;
      },
      call: (name, input, context) => send({ kind: "call", name, input }, context),
      dispose: async () => {
        // A worker that has failed holds nothing more to free.
        await send({ kind: "dispose" }).catch(() => {});
        close(new ShaderLMError("disposed", "The engine has been disposed of."));
      },
    };
  } catch (error) {
    close(error);
    throw error;
  }
}

function workerFailed(reason: string): ShaderLMError {
  return new ShaderLMError("worker-failed", `The engine's worker failed: ${reason}`);
}
