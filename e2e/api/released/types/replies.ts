/** The types of what the three endpoints give. An optional field is read by name, as a shape would not miss it. */
import type {
  ChatCompletion,
  ChatCompletionChunk,
  Completion,
  CompletionChunk,
  CreateEmbeddingResponse,
  ToolCall,
  Usage,
} from "shaderlm";
import { some } from "./some.ts";

interface Envelope<Kind, Logprobs, Choice> {
  id: string;
  object: Kind;
  created: number;
  model: string;
  choices: (Choice & { index: number; logprobs: Logprobs | null })[];
}
interface TokenLogprob {
  token: string;
  logprob: number;
  bytes: number[];
}
interface ChatLogprobs {
  content: (TokenLogprob & { top_logprobs: TokenLogprob[] })[];
  refusal: null;
}
interface TextLogprobs {
  tokens: string[];
  token_logprobs: number[];
  top_logprobs: Record<string, number>[];
  text_offset: number[];
}
type Choice<Reply extends { choices: unknown[] }> = Reply["choices"][number];
type Message = { role: "assistant"; content: string; refusal: null };

some<ChatCompletion>() satisfies Envelope<
  "chat.completion",
  ChatLogprobs,
  { message: Message; finish_reason: string }
>;
some<ChatCompletionChunk>() satisfies Envelope<
  "chat.completion.chunk",
  ChatLogprobs,
  { finish_reason: string | null }
>;
some<Completion>() satisfies Envelope<
  "text_completion",
  TextLogprobs,
  { text: string; finish_reason: string }
>;
some<CompletionChunk>() satisfies Envelope<
  "text_completion",
  TextLogprobs,
  { text: string; finish_reason: string | null }
>;

const reason = some<"stop" | "length" | "tool_calls">();
reason satisfies Choice<ChatCompletion>["finish_reason"] & Choice<ChatCompletionChunk>["finish_reason"];
reason satisfies Choice<Completion>["finish_reason"] & Choice<CompletionChunk>["finish_reason"];

const { message } = some<Choice<ChatCompletion>>();
message.reasoning_content satisfies string | undefined;
message.tool_calls satisfies ToolCall[] | undefined;
some<ToolCall>() satisfies { id: string; type: "function"; function: { name: string; arguments: string } };

const { delta } = some<Choice<ChatCompletionChunk>>();
delta.role satisfies "assistant" | undefined;
[delta.content, delta.reasoning_content] satisfies (string | undefined)[];
for (const piece of delta.tool_calls ?? []) {
  piece satisfies { index: number; function: { arguments: string } };
  piece.type satisfies "function" | undefined;
  [piece.id, piece.function.name] satisfies (string | undefined)[];
}

some<ChatCompletion | Completion>().usage satisfies Usage;
some<ChatCompletionChunk | CompletionChunk>().usage satisfies Usage | null | undefined;
some<Usage>().dropped_messages satisfies number | undefined;
some<Usage>() satisfies {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
  prompt_tokens_details: { cached_tokens: number };
  timings: {
    first_token_ms: number;
    total_ms: number;
    prefill_tokens_per_second: number;
    decode_tokens_per_second: number;
  };
};

some<CreateEmbeddingResponse>() satisfies {
  object: "list";
  data: { object: "embedding"; index: number; embedding: number[] }[];
  model: string;
  usage: { prompt_tokens: number; total_tokens: number };
};
some<CreateEmbeddingResponse<string>>() satisfies { data: { embedding: string }[] };
