/** Turns a chat's chunks into a response and its events. An unstreamed reply is the last event's response. */
import type { Usage } from "../../protocol/reply-types.ts";
import type { ChatCompletionChunk } from "../completion-types.ts";
import { describeError, errorBody } from "../http-errors.ts";
import { newId } from "../ids.ts";
import { type OutputOptions, OutputWriter } from "./output.ts";
import type { ResponseEvent, ResponseObject, ResponseSettings, ResponseUsage } from "./types.ts";

interface ReplyOptions extends OutputOptions {
  settings: ResponseSettings;
  modelName: string;
  tokenize(text: string): Promise<number[]>;
}

const nowInSeconds = () => Math.floor(Date.now() / 1000);

export class ReplyWriter {
  readonly #options: ReplyOptions;
  readonly #output: OutputWriter;
  readonly #created: ResponseObject;
  #reasoning = "";
  #isCutOff = false;
  #usage: Usage | undefined;

  constructor(options: ReplyOptions) {
    this.#options = options;
    this.#output = new OutputWriter(options);
    this.#created = {
      id: newId("resp_"),
      object: "response",
      created_at: nowInSeconds(),
      completed_at: null,
      model: options.modelName,
      status: "in_progress",
      error: null,
      incomplete_details: null,
      output: [],
      access_programs: null,
      background: false,
      previous_response_id: null,
      store: false,
      ...options.settings,
    };
    options.emit({ type: "response.created", response: this.#created });
    options.emit({ type: "response.in_progress", response: this.#created });
  }

  push({ choices, usage }: ChatCompletionChunk): void {
    this.#usage = usage ?? undefined;
    for (const { delta, logprobs, finish_reason } of choices) {
      this.#reasoning += delta.reasoning_content ?? "";
      this.#isCutOff = finish_reason === "length";
      this.#output.push(delta, logprobs?.content ?? []);
    }
  }

  async end(): Promise<ResponseObject> {
    // The chat's usage does not say which tokens were reasoning.
    const reasoningTokens = this.#reasoning ? (await this.#options.tokenize(this.#reasoning)).length : 0;
    const status = this.#isCutOff ? "incomplete" : "completed";
    this.#output.end(status);
    return this.#finish(status, {
      ...(this.#isCutOff
        ? { incomplete_details: { reason: "max_output_tokens" } }
        : { completed_at: nowInSeconds() }),
      usage: this.#usage && responseUsage(this.#usage, reasoningTokens),
    });
  }

  fail(cause: unknown): void {
    const { status, message, code } = describeError(cause);
    this.#output.abandon();
    // OpenAI documents these fields at the top, and sends them in `error`, which its Python client looks for.
    const event: ResponseEvent = {
      type: "error",
      code,
      message,
      param: null,
      ...errorBody(status, message, code),
    };
    this.#options.emit(event);
    this.#finish("failed", { error: { code: "server_error", message } });
  }

  #finish(status: "completed" | "incomplete" | "failed", fields: Partial<ResponseObject>): ResponseObject {
    const response = { ...this.#created, ...fields, status, output: this.#output.items };
    this.#options.emit({ type: `response.${status}`, response });
    return response;
  }
}

function responseUsage(usage: Usage, reasoningTokens: number): ResponseUsage {
  return {
    input_tokens: usage.prompt_tokens,
    // The second counts what OpenAI bills for a write to its cache.
    input_tokens_details: { cached_tokens: usage.prompt_tokens_details.cached_tokens, cache_write_tokens: 0 },
    output_tokens: usage.completion_tokens,
    output_tokens_details: { reasoning_tokens: Math.min(reasoningTokens, usage.completion_tokens) },
    total_tokens: usage.total_tokens,
    dropped_messages: usage.dropped_messages,
    timings: usage.timings,
  };
}
