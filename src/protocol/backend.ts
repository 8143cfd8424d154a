/**
 * The one interface between the public API and a loaded model, which is in this thread or in a worker.
 * Every call takes plain data, may push events while it runs, and ends with plain data, so that a
 * worker can carry any of them without knowing what it means.
 */

import type { LoadWarning } from "../error.ts";
import type { Json } from "../fields.ts";
import type { Sampling } from "../generation/types.ts";
import type { ModelInfo, ModelProfile } from "../runtime/info.ts";
import type { PickedFiles } from "../sources/picked-source.ts";
import type { Message } from "../text/chat-template.ts";
import type { ReplyPiece } from "../text/reply/reader.ts";
import type { ReplyStart } from "../text/reply/reasoning.ts";
import type { ToolDefinition } from "../text/tools/syntaxes.ts";
import type { TranscriptionEvent, TranscriptionJob } from "./audio-types.ts";
import type { ImagePart, PlacedImage } from "./images.ts";
import type { LoadProgress, LoadSettings } from "./load-types.ts";
import type { ChatLogprobs, FinishReason, Usage } from "./reply-types.ts";
import type { Trace } from "./trace.ts";

/** The constraints on a chat's reply: its tool calls and its JSON schema. */
export interface ReplyRules {
  tools: ToolDefinition[];
  toolChoice: "auto" | "none" | "required" | { name: string };
  /** Every call must keep to its tool's schema. */
  strictCalls: boolean;
  parallelCalls: boolean;
  /** If set, the content must be JSON that matches this schema. */
  schema: Json | undefined;
  /** A keyword of `schema` that cannot be enforced is refused, and not left to the model. */
  strictSchema?: boolean | undefined;
}

export interface Chat {
  kind: "chat";
  messages: Message[];
  images?: ImagePart[];
  /** The reply goes on from the last message. */
  continuesMessage: boolean;
  variables: Json;
  reasoningEffort: string | undefined;
  rules: ReplyRules;
  /** If set, old turns are dropped to make room for a reply of about `maxTokens`: with no ratio, as few as possible. */
  truncation: { maxTokens: number | undefined; retentionRatio?: number } | undefined;
}

export type Prompt = Chat | { kind: "text"; text: string } | { kind: "ids"; ids: number[] };

export type TextOrIds = string | number[];

export interface EncodedPrompt {
  ids: number[];
  /** `start` and `droppedMessages` are set only for a chat. */
  start?: ReplyStart;
  droppedMessages?: number;
  images?: PlacedImage[];
}

/** What a request asks of generation. The model's defaults fill what it leaves out. */
export interface Settings {
  choiceCount: number;
  /** Lower goes first. */
  priority: number;
  maxTokens: number | undefined;
  stop: string[];
  ignoreEos: boolean;
  sampling: Partial<Sampling>;
  /** Undefined asks for no log probabilities. */
  topLogprobs: number | undefined;
  /** Text that the reply is expected to repeat. */
  prediction?: string;
}

export interface Generation extends Settings {
  prompt: EncodedPrompt;
  /** Undefined for a text completion, which continues the prompt's text rather than being a message. */
  rules: ReplyRules | undefined;
}

/** What is new in one of a request's choices. The first piece marks its first token, and may be empty. */
export interface Piece extends ReplyPiece {
  choice: number;
  logprobs?: ChatLogprobs["content"];
  /** Set on a choice's last piece, which holds nothing else. */
  finishReason?: FinishReason;
}

export interface EmbeddingJob {
  inputs: TextOrIds[];
  dimensions: number | undefined;
}

interface Embedded {
  vectors: Float32Array[];
  tokenCount: number;
}

/** A text, or a pair of texts. */
export type ScoreInput = readonly [string, string?];

interface Scored<Result> {
  /** In the order of the inputs. */
  results: Result[];
  tokenCount: number;
}

export interface Calls {
  /** Fails if the prompt leaves no room for a reply, or the reply's rules cannot be kept. */
  encodePrompt: { input: Prompt; event: never; output: EncodedPrompt };
  /** Loads the image encoder ahead of the first image. */
  loadVision: { input: null; event: never; output: unknown };
  generate: { input: Generation; event: Piece; output: Usage };
  embed: { input: EmbeddingJob; event: LoadWarning; output: Embedded };
  /** Gives a logit for each document. */
  rerank: { input: { query: string; documents: string[] }; event: never; output: Scored<number> };
  classify: { input: ScoreInput[]; event: never; output: Scored<{ label: string; probs: number[] }> };
  transcribe: { input: TranscriptionJob; event: TranscriptionEvent; output: { language: string } };
  logits: { input: number[]; event: never; output: Float32Array };
  profile: { input: null; event: never; output: ModelProfile };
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
  readonly info: ModelInfo;
  call: Call;
  dispose(): Promise<void>;
}

export interface LoadRequest extends LoadSettings {
  location: string | PickedFiles | FileSystemDirectoryHandle;
  adapterLocation?: LoadRequest["location"];
  /** Runs the caller's architecture, in the caller's thread. */
  trace?: Trace;
}

export type LoadEvent = LoadProgress | LoadWarning;

export type OpenBackend = (request: LoadRequest, context: CallContext<LoadEvent>) => Promise<Backend>;

/** Settles as `work` does, or with the signal's reason as soon as it aborts. */
export function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
