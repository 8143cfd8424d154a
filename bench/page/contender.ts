/** What the page needs of an engine, so that one stopwatch serves them all. */
import type { ChatCompletionRequest, CompletionRequest } from "shaderlm";

export interface ModelSettings {
  /** A folder's URL or a Hub id. */
  source: string;
  hubUrl?: string;
  contextLength: number;
  /** The most requests at one time, for an engine that must be told. */
  concurrency: number;
  /** Passed on to the call that loads the model. */
  engineOptions: Record<string, unknown>;
}

export interface Sampling {
  temperature: number;
  top_k?: number;
  top_p?: number;
  repetition_penalty?: number;
}

export interface Request {
  prompt: number[];
  newTokens: number;
  /** Absent for a greedy request. Only shaderlm is asked to sample. */
  sampling?: Sampling;
  /** A JSON schema for the reply. Only shaderlm is given one, and only on the random checkpoints. */
  schema?: Record<string, unknown>;
  /** Sent to shaderlm as messages, which it must render and tokenise. */
  asChat?: boolean;
  /** Asks shaderlm for log probabilities, with so many of the likeliest tokens beside each. */
  logprobs?: number;
  /** How much of the prompt the measure assumes to be in the engine's cache. */
  cached?: { least: number; most: number };
}

interface Listener {
  /** Called as each piece of the reply arrives. */
  onChunk?: () => void;
  signal?: AbortSignal;
}

export interface TokenLogprobs {
  token: string;
  logprob: number;
  top: Record<string, number>;
}

/** The counts are the engine's own account of what it did. */
export interface Reply {
  promptTokens: number;
  cachedTokens: number;
  newTokens: number;
  text: string;
  logprobs?: TokenLogprobs[];
}

export interface Conversation {
  messages: { role: "system" | "user" | "assistant"; content: string }[];
  maxTokens: number;
}

/** A greedy request in shaderlm's own terms. */
export type ReplyRequest = ChatCompletionRequest | CompletionRequest;

export interface TimedReply {
  text: string;
  tokens: number;
  /** How many tokens of the request's prediction were accepted. */
  acceptedTokens: number;
  elapsedMs: number;
}

export interface Contender {
  /** What the engine says of itself. */
  info: Record<string, unknown>;
  /** An engine that takes one request at a time may ignore `listener`. */
  generate(request: Request, listener?: Listener): Promise<Reply>;
  logits?(ids: number[]): Promise<Float32Array>;
  chat?(conversation: Conversation): Promise<string>;
  timeReply?(request: ReplyRequest): Promise<TimedReply>;
  unload?(): Promise<void>;
}

/** Engines are fetched as their makers built them, and never bundled. */
export function importEngine<Module>(path: string): Promise<Module> {
  return import(/* @vite-ignore */ path);
}

export const importShaderlm = () => importEngine<typeof import("shaderlm")>("/library/index.js");
