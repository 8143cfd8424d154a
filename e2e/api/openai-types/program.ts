/** Only compiled, by openai-types.test.ts. */
import type OpenAI from "openai";
import { zodFunction, zodResponseFormat } from "openai/helpers/zod";
import {
  type ChatCompletion,
  type ChatCompletionChunk,
  type ChatCompletionRequest,
  type ChatMessage,
  type Completion,
  type CompletionChunk,
  type CompletionRequest,
  createEngine,
  type Engine,
  type Tool,
} from "shaderlm";
import { z } from "zod";

declare function some<Type>(): Type;
const { chat, completions, embeddings, rerank, classify, audio } = some<Engine>();
const { create } = chat.completions;
const messages = some<OpenAI.ChatCompletionMessageParam[]>();
const place = z.object({ city: z.string() });

// OpenAI's types go in.
const reply: ChatCompletion = await create({
  messages,
  tools: some<OpenAI.ChatCompletionTool[]>(),
  tool_choice: some<OpenAI.ChatCompletionToolChoiceOption>(),
});
await create({
  messages: [...messages, some<OpenAI.ChatCompletionMessage>(), some<ChatMessage>()],
  tools: [zodFunction({ name: "weather", parameters: place }), some<Tool>()],
  response_format: zodResponseFormat(place, "place"),
});
(await create(some<OpenAI.ChatCompletionCreateParamsNonStreaming>())) satisfies ChatCompletion;
(await create(
  some<OpenAI.ChatCompletionCreateParamsStreaming>(),
)) satisfies AsyncIterable<ChatCompletionChunk>;
await create(some<OpenAI.ChatCompletionCreateParams>());
(await completions.create(some<OpenAI.CompletionCreateParamsNonStreaming>())) satisfies Completion;
(await completions.create(
  some<OpenAI.CompletionCreateParamsStreaming>(),
)) satisfies AsyncIterable<CompletionChunk>;
await completions.create(some<OpenAI.CompletionCreateParams>());
await embeddings.create(some<OpenAI.EmbeddingCreateParams>());

// A variable may have fields that its parameter lacks, but a literal may not.
some<keyof OpenAI.ChatCompletionCreateParams>() satisfies keyof Parameters<typeof create>[0];
some<keyof OpenAI.CompletionCreateParams>() satisfies keyof Parameters<typeof completions.create>[0];
some<keyof OpenAI.EmbeddingCreateParams>() satisfies keyof Parameters<typeof embeddings.create>[0];
await completions.create({ prompt: ["a", [1, 2], new Uint32Array()], user: "a" });
await create({
  store: true,
  messages: [
    { role: "system", content: [{ type: "text", text: "", cache_control: { type: "ephemeral" } }] },
    { role: "user", content: [{ type: "image_url", image_url: { url: new Blob(), detail: "original" } }] },
    { role: "user", content: [{ type: "input_audio", input_audio: { data: "", format: "wav" } }] },
    { role: "assistant", id: "a", content: null, refusal: "No." },
    { role: "function", name: "a", content: null },
  ],
  tools: [{ type: "custom", custom: { name: "a" } }],
});

// Our replies come out as OpenAI's.
reply satisfies OpenAI.ChatCompletion;
for (const { message } of reply.choices) messages.push(message);
(await create({ messages, stream: true })) satisfies AsyncIterable<OpenAI.ChatCompletionChunk>;
(await embeddings.create({ input: "a" })) satisfies OpenAI.CreateEmbeddingResponse;
some<Tool[]>() satisfies OpenAI.ChatCompletionTool[];

// The exported types stay narrow.
some<Tool>().function.name satisfies string;
some<ChatMessage>().content satisfies string | readonly { text?: string | undefined }[];
some<ChatCompletionRequest>().tools?.map((tool) => tool.function.name);
some<CompletionRequest>().prompt satisfies string | ArrayLike<number>;

// Undefined stands for absent.
const absent = undefined;
({ messages: [], temperature: absent }) satisfies ChatCompletionRequest;
(await create(
  {
    messages: [{ role: "assistant", content: absent, name: absent, tool_calls: absent }],
    tools: [{ type: "function", function: { name: "a", description: absent, parameters: absent } }],
    temperature: absent,
    tool_choice: absent,
    response_format: absent,
    stream: absent,
    stream_options: { include_usage: absent },
  },
  { signal: absent },
)) satisfies ChatCompletion;
(await completions.create({ prompt: "a", max_tokens: absent, stream: absent })) satisfies Completion;
(await embeddings.create({ input: "a", model: absent, encoding_format: absent })) satisfies {
  data: { embedding: number[] }[];
};
await rerank({ query: "a", documents: [], top_n: absent, model: absent }, { signal: absent });
await classify({ input: "a", model: absent });
(
  await audio.transcriptions.create(
    { file: new Blob(), language: absent, response_format: absent },
    { onProgress: absent },
  )
).text;
await createEngine("a/b", { accessToken: absent, contextLength: absent, chatTemplate: absent });

// Mistakes are still errors.
// @ts-expect-error
await create({ messages, temprature: 1 });
// @ts-expect-error
await create({ messages, stream: true, max_token: 1 });
// @ts-expect-error
await create({ messages, temperature: "1" });
// @ts-expect-error
await create({ messages: [{ role: "usr", content: "" }] });
// @ts-expect-error
await create({ messages: [{ role: "user" }] });
// @ts-expect-error
await create({ messages: [{ role: "assistant", contents: "" }] });
// @ts-expect-error
await create({ messages: [{ role: "user", content: [{ type: "text", txt: "" }] }] });
// @ts-expect-error
await create({ messages, tools: [{ type: "function", function: { name: "a", params: {} } }] });
// @ts-expect-error
await create({ messages, response_format: { type: "json_schema", json_schema: { shema: {} } } });
// @ts-expect-error
await create({ messages }, { singal: absent });
// @ts-expect-error
await completions.create({ prompt: "a", sufix: "" });
// @ts-expect-error
await embeddings.create({ input: "a", dimension: 1 });
// @ts-expect-error
await createEngine("a/b", { chat_template: "" });
