/** What a page and its worker say to each other. Replies carry the id of the request that they answer. */

import type { ErrorCode } from "../error.ts";
import type { Calls, LoadRequest } from "../protocol/backend.ts";
import type { ModelHeaders, Traced } from "../protocol/trace.ts";
import type { ModelInfo } from "../runtime/info.ts";

export type WorkerRequest =
  // A function cannot be posted, so the worker asks the page to run its architecture.
  | { kind: "load"; request: Omit<LoadRequest, "trace">; asksToTrace: boolean }
  | { kind: "traced"; traced: Traced }
  | { kind: "call"; name: keyof Calls; input: Calls[keyof Calls]["input"] }
  | { kind: "abort" }
  | { kind: "dispose" };

export type WorkerReply =
  | { kind: "event"; event: unknown }
  | { kind: "trace"; headers: ModelHeaders }
  | { kind: "result"; result: unknown }
  // Structured cloning would drop an error's class and code.
  | { kind: "error"; code: ErrorCode; message: string };

/** The last reply to a request also brings `info`, whose sizes grow with the KV cache. */
export type Posted = Numbered<WorkerReply> & { info?: ModelInfo | undefined };

export type Numbered<Message> = Message & { id: number };
