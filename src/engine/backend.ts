/**
 * The one interface between the public API and a loaded model, which is in this thread or in a worker.
 * Every call takes plain data, may push events while it runs, and ends with plain data, so that a
 * worker can carry any of them without knowing what it means.
 */
import type { Sampling } from "../runtime/types.ts";
import type { Message } from "../text/chat-template.ts";
import type { EngineOptions, LoadProgress } from "./load-types.ts";
import type { FinishReason, Usage } from "./openai-types.ts";
import type { EngineInfo } from "./types.ts";

export type Prompt =
  | { kind: "chat"; messages: Message[]; variables: Record<string, unknown> }
  | { kind: "text"; text: string }
  | { kind: "ids"; ids: number[] };

/** What a request asks of generation. The model's defaults fill what it leaves out. */
export interface Settings {
  maxTokens: number | undefined;
  stop: string[];
  ignoreEos: boolean;
  sampling: Partial<Sampling>;
}

export interface Generation extends Settings {
  promptIds: number[];
  /** The reply carries on from the prompt's text, rather than starting a message. */
  continuesText: boolean;
}

export interface Outcome {
  finishReason: FinishReason;
  usage: Usage;
}

export interface Calls {
  /** Fails if the prompt leaves no room for a reply. */
  encodePrompt: { input: Prompt; event: never; output: number[] };
  /** Pushes the reply's text. The first event marks the first token, and may be empty. */
  generate: { input: Generation; event: string; output: Outcome };
  logits: { input: number[]; event: never; output: Float32Array };
  tokenize: { input: string; event: never; output: number[] };
  detokenize: { input: number[]; event: never; output: string };
}

export interface CallContext<Event> {
  /** Stops the work. The call may settle late, or never: callers race it with `untilAborted`. */
  signal: AbortSignal;
  onEvent?: (event: Event) => void;
}

export type Call = <Name extends keyof Calls>(
  name: Name,
  input: Calls[Name]["input"],
  context: CallContext<Calls[Name]["event"]>,
) => Promise<Calls[Name]["output"]>;

export interface Backend {
  readonly info: EngineInfo;
  call: Call;
  dispose(): Promise<void>;
}

export interface LoadRequest extends Omit<EngineOptions, "onProgress" | "signal" | "worker"> {
  location: string;
}

export type OpenBackend = (request: LoadRequest, context: CallContext<LoadProgress>) => Promise<Backend>;

/** Settles as `work` does, or with the signal's reason as soon as it aborts. */
export function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
