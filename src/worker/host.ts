/** The worker's side: runs each request of the page on a backend, and posts its events and its end. */
import { ShaderLMError } from "../error.ts";
import { type Backend, type CallContext, type OpenBackend, untilAborted } from "../protocol/backend.ts";
import type { Trace, Traced } from "../protocol/trace.ts";
import type { Numbered, Posted, WorkerReply, WorkerRequest } from "./messages.ts";

/** Returns the handler for the page's messages. */
export function hostBackend(
  open: OpenBackend,
  post: (reply: Posted) => void,
): (request: Numbered<WorkerRequest>) => Promise<void> {
  const running = new Map<number, AbortController>();
  let backend: Backend | undefined;
  let onTraced: ((traced: Traced) => void) | undefined;

  async function run(message: Numbered<WorkerRequest>, context: CallContext<unknown>): Promise<unknown> {
    if (message.kind === "call") return backend?.call(message.name, message.input, context);
    if (message.kind !== "load") return backend?.dispose();
    // If the architecture fails, the page sends no answer: it ends this worker, or behind a port this load.
    const trace: Trace = (headers) => {
      const traced = new Promise<Traced>((resolve) => {
        onTraced = resolve;
      });
      post({ id: message.id, kind: "trace", headers });
      return untilAborted(traced, context.signal);
    };
    backend = await open({ ...message.request, trace: message.asksToTrace ? trace : undefined }, context);
    return backend.info;
  }

  return async (message) => {
    const { id } = message;
    if (message.kind === "abort") return running.get(id)?.abort();
    if (message.kind === "traced") return onTraced?.(message.traced);
    if (message.kind === "dispose") for (const each of running.values()) each.abort();
    const controller = new AbortController();
    running.set(id, controller);
    const end = (reply: WorkerReply) => post({ ...reply, id, info: backend?.info });
    try {
      const onEvent = (event: unknown) => post({ id, kind: "event", event });
      end({ kind: "result", result: await run(message, { signal: controller.signal, onEvent }) });
    } catch (error) {
      if (error instanceof ShaderLMError) end({ kind: "error", code: error.code, message: error.message });
      else end({ kind: "error", code: "worker-failed", message: `The engine's worker threw ${error}` });
    } finally {
      running.delete(id);
    }
  };
}
