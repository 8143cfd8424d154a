/** The caller's side of an engine behind a port, or in the shared worker. */
import { hasCode, ShaderLMError } from "../error.ts";
import { newId } from "../openai/ids.ts";
import { type OpenBackend, untilAborted } from "../protocol/backend.ts";
import { type Channel, channelOf } from "./channel.ts";
import { type WorkerLike, workerBackend } from "./client.ts";
import { Link } from "./link.ts";
import type { Numbered, WorkerRequest } from "./messages.ts";

const NO_HOST = "Nothing hosts engines at the other end of the port";
const HOST_ADVICE = "Call hostEngine(port) there, with the same version of shaderlm.";

export function openOverPort(port: unknown, options?: { isNode: boolean }): OpenBackend {
  const channel = channelOf(port, options);
  return async (request, context) => {
    const host = await connect(channel, context.signal, (reason) => `${NO_HOST}: ${reason}. ${HOST_ADVICE}`);
    return workerBackend(host, request, context);
  };
}

/** Where no worker can be shared, `openAlone` gives this tab an engine of its own. */
export function openShared(start: () => SharedWorker, openAlone: OpenBackend): OpenBackend {
  return async (request, context) => {
    let host: WorkerLike | undefined;
    try {
      const worker = start();
      const failure = new AbortController();
      worker.onerror = () => failure.abort(new Error("Its script did not load."));
      const signal = AbortSignal.any([context.signal, failure.signal]);
      host = await connect(channelOf(worker.port), signal, (reason) => `It failed to start: ${reason}.`);
      return await workerBackend(host, request, context);
    } catch (error) {
      context.signal.throwIfAborted();
      // A browser may give WebGPU to pages but not to shared workers.
      if (host && !hasCode(error, "no-webgpu")) throw error;
      const message =
        "The shared worker cannot be used, so this tab loads a model of its own. It needs a browser with SharedWorker, " +
        `and worker.js on the page's own origin. ${(error as Error).message}`;
      context.onEvent?.({ code: "worker-fallback", message });
      return openAlone(request, context);
    }
  };
}

/** Waits for the host's answer, and then presents the link as a worker. */
async function connect(
  channel: Channel,
  signal: AbortSignal,
  explain: (reason: string) => string,
): Promise<WorkerLike> {
  const events = new EventTarget();
  const deliver = (data: unknown) => events.dispatchEvent(new MessageEvent("message", { data }));
  const failure = new AbortController();
  const id = newId("");
  const link = new Link(channel, {
    id,
    role: "client",
    onMessage: deliver,
    onClose(reason) {
      stopListening();
      failure.abort(new ShaderLMError("worker-failed", explain(reason)));
      events.dispatchEvent(Object.assign(new Event("error"), { message: `${reason}.` }));
    },
  });
  const stopListening = channel.listen({
    onEnvelope(envelope) {
      if (envelope.kind === "ready") link.sayHello();
      else if (envelope.link === id) link.receive(envelope);
    },
    onLoss: () => link.close("a message from it could not be read"),
    onClose: () => link.close("its port is disconnected"),
  });
  const terminate = () => link.close("it is no longer needed");

  link.sayHello();
  await untilAborted(untilAborted(link.greeted, failure.signal), signal).catch((error) => {
    terminate();
    throw error;
  });
  const postMessage = (request: Numbered<WorkerRequest>) =>
    link.send(request).catch((error) => {
      const code = request.kind === "call" ? "invalid-request" : "invalid-option";
      const message = `The port cannot carry this request: ${error.message}.`;
      deliver({ id: request.id, kind: "error", code, message });
    });
  return Object.assign(events, { postMessage, terminate }) as WorkerLike;
}
