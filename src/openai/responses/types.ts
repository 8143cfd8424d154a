/** The replies and events of OpenAI's Responses API, as far as the engine makes them. */
import type { Json } from "../../fields.ts";
import type { ChatLogprobs, Usage } from "../../protocol/reply-types.ts";

export type Logprobs = ChatLogprobs["content"];
export type ItemStatus = "in_progress" | "completed" | "incomplete";

export interface FunctionTool {
  type: "function";
  name: string;
  description: string | null;
  parameters: Json | null;
  strict: boolean;
}

export interface NamedFunction extends Json {
  type: "function";
  name: string;
}

export type ToolChoice =
  | "auto"
  | "none"
  | "required"
  | NamedFunction
  | { type: "allowed_tools"; mode: "auto" | "required"; tools: NamedFunction[] };

export type TextFormat =
  | { type: "text" | "json_object" }
  | { type: "json_schema"; name: string; schema: Json; description?: string; strict: boolean };

export const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

/** The request's settings, which every response repeats. */
export interface ResponseSettings {
  instructions: string | null;
  max_output_tokens: number | null;
  metadata: Record<string, string>;
  parallel_tool_calls: boolean;
  reasoning: { effort: (typeof EFFORTS)[number] | null; summary: "auto" | "concise" | "detailed" | null };
  /** Null stands for the model's default. */
  temperature: number | null;
  top_p: number | null;
  text: { format: TextFormat; verbosity: "low" | "medium" | "high" };
  tool_choice: ToolChoice;
  tools: FunctionTool[];
  top_logprobs: number;
  truncation: "auto" | "disabled";
}

export interface OutputText {
  type: "output_text";
  text: string;
  annotations: never[];
  logprobs: Logprobs;
}

export interface SummaryText {
  type: "summary_text";
  text: string;
}

export type OutputItem =
  | { type: "message"; id: string; status: ItemStatus; role: "assistant"; content: OutputText[] }
  | { type: "reasoning"; id: string; status: ItemStatus; summary: SummaryText[]; encrypted_content?: string }
  | {
      type: "function_call";
      id: string;
      status: ItemStatus;
      call_id: string;
      name: string;
      arguments: string;
    }
  | { type: "compaction"; id: string; encrypted_content: string };

export interface ResponseUsage extends Pick<Usage, "dropped_messages" | "timings"> {
  input_tokens: number;
  input_tokens_details: { cached_tokens: number; cache_write_tokens: number };
  output_tokens: number;
  output_tokens_details: { reasoning_tokens: number };
  total_tokens: number;
}

export interface ResponseObject extends ResponseSettings {
  id: string;
  object: "response";
  /** Seconds since 1970. */
  created_at: number;
  completed_at: number | null;
  model: string;
  status: ItemStatus | "failed";
  error: { code: "server_error"; message: string } | null;
  incomplete_details: { reason: "max_output_tokens" } | null;
  output: OutputItem[];
  usage?: ResponseUsage;
  access_programs: null;
  background: false;
  previous_response_id: null;
  store: false;
}

interface InItem {
  item_id: string;
  output_index: number;
}
type InContent = InItem & { content_index: number };
type InSummary = InItem & { summary_index: number };

interface ErrorFields {
  code: string | null;
  message: string;
  param: null;
}

/** Without its `sequence_number`, which it gets as it is sent. */
export type ResponseEvent =
  | {
      type: `response.${"created" | "in_progress" | "completed" | "incomplete" | "failed"}`;
      response: ResponseObject;
    }
  | { type: `response.output_item.${"added" | "done"}`; output_index: number; item: OutputItem }
  | (InContent & { type: `response.content_part.${"added" | "done"}`; part: OutputText })
  | (InContent & { type: "response.output_text.delta"; delta: string; logprobs: Logprobs })
  | (InContent & { type: "response.output_text.done"; text: string; logprobs: Logprobs })
  | (InSummary & { type: `response.reasoning_summary_part.${"added" | "done"}`; part: SummaryText })
  | (InSummary & { type: "response.reasoning_summary_text.delta"; delta: string })
  | (InSummary & { type: "response.reasoning_summary_text.done"; text: string })
  | (InItem & { type: "response.function_call_arguments.delta"; delta: string })
  | (InItem & { type: "response.function_call_arguments.done"; name: string; arguments: string })
  | (ErrorFields & { type: "error"; error: ErrorFields & { type: string } });
