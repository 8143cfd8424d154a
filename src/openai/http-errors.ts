/** Errors as OpenAI's HTTP API reports them. */
import { type ErrorCode, ShaderLMError } from "../error.ts";

/** Every other code gives HTTP 500. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  "invalid-request": 400,
  "template-failed": 400,
  "context-overflow": 400,
  disposed: 503,
};

export function describeError(error: unknown): { status: number; message: string; code: string | null } {
  if (!(error instanceof ShaderLMError)) return { status: 500, message: String(error), code: null };
  // Programs look for OpenAI's own code before they shorten a conversation.
  const code = error.code === "context-overflow" ? "context_length_exceeded" : error.code;
  return { status: STATUSES[error.code] ?? 500, message: error.message, code };
}

export function refusal(
  status: number,
  message: string,
  code: string | null,
  headers: HeadersInit = {},
): Response {
  return Response.json(errorBody(status, message, code), { status, headers });
}

export function errorBody(status: number, message: string, code: string | null) {
  return {
    error: { message, type: status < 500 ? "invalid_request_error" : "server_error", param: null, code },
  };
}
