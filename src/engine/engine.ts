/**
 * The public `Engine` over a backend. Checking arguments, shaping replies and rejecting on an abort all
 * happen here, in the caller's thread, so they are the same with a worker and without one.
 */
import { onDemand, ShaderLMError } from "../error.ts";
import { check, stringUpTo } from "../fields.ts";
import { endpoint } from "../openai/completions.ts";
import { chatDialect, completionDialect } from "../openai/dialects.ts";
import { type EndpointHost, keepOrder, requestSignal } from "../openai/host.ts";
import { readIds } from "../openai/request.ts";
import { type Backend, type Call, untilAborted } from "../protocol/backend.ts";
import { disposable } from "./disposable.ts";
import type { Engine } from "./types.ts";

/** A base URL for bare paths, which Node's `Request` refuses. Nothing is ever sent there. */
const ANY_ORIGIN = "http://localhost";
const aText = stringUpTo(2 ** 24);

export async function engineOver(
  backend: Backend,
  { modelName, onWarning }: Pick<EndpointHost, "modelName" | "onWarning">,
): Promise<Engine> {
  const { vocabularySize, capabilities } = backend.info;
  const disposal = new AbortController();
  const lifetime = disposal.signal;
  let disposed: Promise<void> | undefined;

  // Not `AbortSignal.any`: Node 20 would keep an entry on the lifetime for every call that was ever made.
  const running = new Set<AbortController>();
  const call: Call = async (name, input, { signal, onEvent }) => {
    signal.throwIfAborted();
    lifetime.throwIfAborted();
    const own = new AbortController();
    const abort = () => own.abort(signal.reason);
    signal.addEventListener("abort", abort);
    running.add(own);
    try {
      return await untilAborted(backend.call(name, input, { signal: own.signal, onEvent }), own.signal);
    } finally {
      running.delete(own);
      signal.removeEventListener("abort", abort);
    }
  };
  const whileAlive = () => ({ signal: requestSignal() });
  const host = { call, inOrder: keepOrder(), modelName, vocabularySize, lifetime, onWarning };
  // The backend of any other model refuses these calls, whatever they hold.
  const refusal = (name: "embed" | "rerank" | "classify" | "transcribe") => () =>
    call(name, [] as never, whileAlive()) as never;
  const encoding = capabilities.some((each) => /embeddings|rerank|classify/.test(each))
    ? (await onDemand(() => import("../openai/encoder-endpoints.ts"))).encoderEndpoints(host)
    : { embeddings: { create: refusal("embed") }, rerank: refusal("rerank"), classify: refusal("classify") };
  const deaf = { create: refusal("transcribe") };
  const audio = capabilities.includes("transcribe")
    ? (await onDemand(() => import("../openai/audio.ts"))).audioEndpoints(host)
    : { transcriptions: deaf, translations: deaf };

  const engine: Engine = {
    get info() {
      return structuredClone(backend.info);
    },
    chat: { completions: endpoint(chatDialect, host) },
    completions: endpoint(completionDialect, host),
    ...encoding,
    audio,
    fetch: async (input, init) => {
      const target = typeof input === "string" ? new URL(input, ANY_ORIGIN) : input;
      // In Node, a copy's signal stops following the caller's once the original is collected.
      const request = target instanceof Request && !init ? target : new Request(target, init);
      const { answer } = await onDemand(() => import("../openai/http.ts"));
      return answer(request, { engine, modelName, headers: init?.headers && new Headers(init.headers) });
    },
    logits: async (ids) => call("logits", readIds(ids, "ids", vocabularySize), whileAlive()),
    tokenize: async (text) =>
      call("tokenize", check(text, aText, "The text", "invalid-request"), whileAlive()),
    detokenize: async (ids) => call("detokenize", readIds(ids, "ids", vocabularySize), whileAlive()),
    profile: async (options) => call("profile", null, { signal: requestSignal(options) }),
    ...disposable(() => {
      disposal.abort(new ShaderLMError("disposed", "The engine has been disposed of."));
      for (const each of running) each.abort(lifetime.reason);
      disposed ??= backend.dispose();
      return disposed;
    }),
  };
  return engine;
}
