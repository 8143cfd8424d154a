/**
 * What `create` takes: our own requests, and those that are typed for the `openai` package, versions 6 and 7. The
 * exported request types stay narrow, so that a program can read them without ruling out what the engine refuses.
 */
import type { ChatCompletionRequest, CompletionRequest, ImagePart, TextPart } from "./completion-types.ts";
import type { Maybe } from "./maybe-types.ts";

/** Fields of any value, which have no effect or are refused at run time. They are named so that a misspelt one is an error. */
type Unread<Key extends string> = { [Each in Key]?: unknown };

type CacheMarks = Unread<"cache_control" | "prompt_cache_breakpoint">;
type JsonSchema = Readonly<Record<string, unknown>>;

type Part = CacheMarks &
  (
    | TextPart
    | { type: "refusal"; refusal: string }
    | {
        type: "image_url";
        image_url: {
          url: ImagePart["image_url"]["url"];
          detail?: Maybe<"auto" | "low" | "high" | "original">;
        };
      }
    | { type: "input_audio"; input_audio: object }
    | { type: "file"; file: object }
  );

type Content = string | readonly Part[];

type ToolCall = { id: string } & (
  | { type: "function"; function: { name: string; arguments: string } }
  | { type: "custom"; custom: object }
);

interface MessageFields
  extends CacheMarks,
    Unread<
      "id" | "annotations" | "reasoning_details" | "provider_specific_fields" | "audio" | "function_call"
    > {
  name?: Maybe<string>;
  reasoning_content?: Maybe<string>;
  reasoning?: Maybe<string>;
  refusal?: Maybe<string>;
  tool_calls?: Maybe<readonly ToolCall[]>;
  tool_call_id?: Maybe<string>;
}

type Message = MessageFields &
  (
    | { role: "system" | "developer" | "user" | "assistant" | "tool"; content: Content }
    | { role: "assistant" | "function"; content?: Maybe<Content> }
  );

interface Declaration {
  name: string;
  description?: Maybe<string>;
  strict?: Maybe<boolean>;
}

type Tool = CacheMarks &
  (
    | { type: "function"; function: Declaration & { parameters?: Maybe<JsonSchema> } }
    | { type: "custom"; custom: object }
  );

type ToolChoice =
  | ChatCompletionRequest["tool_choice"]
  | { type: "custom"; custom: object }
  | { type: "allowed_tools"; allowed_tools: object };

type ResponseFormat =
  | { type: "text" | "json_object" }
  | {
      type: "json_schema";
      json_schema: Omit<Declaration, "name"> & { name?: Maybe<string>; schema?: Maybe<JsonSchema> };
    };

interface CommonParams
  extends Unread<"user" | "metadata" | "safety_identifier" | "store" | "service_tier" | "verbosity">,
    Unread<"prompt_cache_key" | "prompt_cache_options" | "prompt_cache_retention" | "cache_control"> {
  /** With `include_usage`, a stream ends with a chunk that has `usage` and no choices. */
  stream_options?: Maybe<{ include_usage?: Maybe<boolean>; include_obfuscation?: Maybe<boolean> }>;
}

export interface ChatCompletionParams
  extends Omit<
      ChatCompletionRequest,
      "messages" | "tools" | "tool_choice" | "response_format" | "stream_options"
    >,
    CommonParams,
    Unread<"audio" | "modalities" | "functions" | "function_call" | "moderation" | "web_search_options"> {
  messages: readonly Message[];
  tools?: Maybe<readonly Tool[]>;
  tool_choice?: ToolChoice;
  /** Constrains the content to JSON. A reasoning model may think first. */
  response_format?: Maybe<ResponseFormat>;
}

export interface CompletionParams
  extends Omit<CompletionRequest, "prompt" | "stream_options">,
    CommonParams,
    Unread<"best_of" | "echo" | "suffix"> {
  /** Text, token ids that are used as they are, or a list of up to 128 of either. */
  prompt: CompletionRequest["prompt"] | readonly CompletionRequest["prompt"][] | null;
}
