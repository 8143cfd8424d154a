/** The types of what the three endpoints take. */
import type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatCompletionRequest,
  ChatMessage,
  Completion,
  CompletionChunk,
  CompletionRequest,
  CreateEmbeddingResponse,
  EmbeddingRequest,
  Engine,
  ResponseFormat,
  Tool,
  ToolCall,
  ToolChoice,
} from "shaderlm";
import { some } from "./some.ts";

type Json = Readonly<Record<string, unknown>>;
const [text, count, flag] = [some<string>(), some<number | null>(), some<boolean | null>()];

const call: ToolCall = { id: text, type: "function", function: { name: text, arguments: text } };
const message: ChatMessage = {
  role: some<"system" | "developer" | "user" | "assistant" | "tool">(),
  content: some<string | readonly { type: "text"; text: string }[]>(),
  name: text,
  reasoning_content: some<string | null>(),
  tool_calls: some<readonly ToolCall[] | null>(),
  tool_call_id: text,
};
[
  { type: "function", function: { name: text } },
  { type: "function", function: { name: text, description: text, parameters: some<Json>(), strict: flag } },
] satisfies Tool[];
[some<"auto" | "none" | "required">(), { type: "function", function: { name: text } }] satisfies ToolChoice[];
[
  { type: "text" },
  { type: "json_object" },
  { type: "json_schema", json_schema: { schema: {} } },
  { type: "json_schema", json_schema: { name: text, description: text, schema: some<Json>(), strict: flag } },
] satisfies ResponseFormat[];

const shared = {
  model: some<string | null>(),
  stream: flag,
  stream_options: some<{ include_usage?: boolean | null } | null>(),
  max_tokens: count,
  max_completion_tokens: count,
  stop: some<string | readonly string[] | null>(),
  seed: count,
  temperature: count,
  top_p: count,
  top_k: count,
  min_p: count,
  repetition_penalty: count,
  frequency_penalty: count,
  presence_penalty: count,
  logit_bias: some<Readonly<Record<string, number>> | null>(),
  ignore_eos: flag,
  n: count,
};
// The compiler lets unknown fields through a spread, so their names are checked apart.
some<keyof typeof shared>() satisfies keyof ChatCompletionRequest & keyof CompletionRequest;

const chatBody: ChatCompletionRequest = {
  ...shared,
  messages: some<readonly ChatMessage[]>(),
  tools: some<readonly Tool[] | null>(),
  tool_choice: some<ToolChoice | null>(),
  parallel_tool_calls: flag,
  response_format: some<ResponseFormat | null>(),
  truncation: some<"auto" | "disabled" | null>(),
  reasoning_effort: some<string | null>(),
  logprobs: flag,
  top_logprobs: count,
  chat_template_kwargs: some<Json | null>(),
};
const completionBody: CompletionRequest = {
  ...shared,
  prompt: some<string | ArrayLike<number>>(),
  logprobs: count,
};
const embeddingBody: EmbeddingRequest = {
  input: some<string | ArrayLike<number> | readonly (string | ArrayLike<number>)[]>(),
  encoding_format: some<"float" | "base64" | null>(),
  dimensions: count,
  model: text,
  user: text,
};
const messages: ChatCompletionRequest["messages"] = [
  message,
  { role: "user", content: text },
  { role: "assistant", tool_calls: [call] },
  { role: "assistant", content: null },
  some<ChatCompletion["choices"][number]["message"]>(),
];

const { chat, completions, embeddings } = some<Engine>();
const signal = some<AbortSignal | null>();
const stream = some<false | null>();
type Chunks<Chunk> = Promise<AsyncIterable<Chunk>>;

chat.completions.create({ messages }) satisfies Promise<ChatCompletion>;
chat.completions.create({ messages, stream }, { signal }) satisfies Promise<ChatCompletion>;
chat.completions.create({ messages, stream: true }, { signal }) satisfies Chunks<ChatCompletionChunk>;
chat.completions.create(chatBody, { signal }) satisfies Promise<
  ChatCompletion | AsyncIterable<ChatCompletionChunk>
>;

completions.create({ prompt: text }) satisfies Promise<Completion>;
completions.create({ prompt: text, stream }, { signal }) satisfies Promise<Completion>;
completions.create({ prompt: text, stream: true }, { signal }) satisfies Chunks<CompletionChunk>;
completions.create(completionBody, { signal }) satisfies Promise<Completion | AsyncIterable<CompletionChunk>>;

type Vectors<Vector> = Promise<CreateEmbeddingResponse<Vector>>;
embeddings.create({ input: text }) satisfies Promise<CreateEmbeddingResponse>;
embeddings.create({ input: text, encoding_format: some<"float" | null>() }, { signal }) satisfies Vectors<
  number[]
>;
embeddings.create({ input: text, encoding_format: "base64" }, { signal }) satisfies Vectors<string>;
embeddings.create(embeddingBody, { signal }) satisfies Vectors<number[] | string>;
