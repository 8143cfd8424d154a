/** Encodes a request's prompt into token ids that leave room in the context for a reply. */
import { ShaderLMError } from "../../error.ts";
import type { Chat, EncodedPrompt, Prompt, ReplyRules } from "../../protocol/backend.ts";
import type { ChatTemplate, Message } from "../../text/chat-template.ts";
import { refuseEmptyTemplate } from "../../text/load.ts";
import { findReasoningStyle, thinkingAfter } from "../../text/reply/reasoning.ts";
import { AMPLE_CHARACTERS_A_TOKEN } from "../../text/tokenizer.ts";
import type { Conversation } from "../../text/tools/syntaxes.ts";
import { type Attempt, atLeast } from "./attempt.ts";
import type { RenderChat } from "./continuation.ts";
import type { ChatModel } from "./types.ts";

/** A prompt is counted up to so many tokens past the context, and no further, since megabytes take seconds. */
const COUNTED_EXCESS = 8192;
/** The limit on reasoning, calls, names and ids. A template may leave them out, so the context does not limit them. */
const MAX_SIDE_CHARACTERS = 2_000_000;

export async function encodePrompt(model: ChatModel, prompt: Prompt): Promise<EncodedPrompt> {
  const { contextLength } = model;
  let attempt: Attempt;
  let advice: string | undefined;
  if (prompt.kind === "chat") {
    attempt = await encodeChat(model, prompt);
    advice = prompt.truncation
      ? "Only the system prompt and the last turn are left. Shorten them"
      : `Let truncation: "auto" drop old turns, shorten the messages`;
  } else if (prompt.kind === "ids") attempt = { ids: prompt.ids };
  else {
    const encode = (limit: number) => model.tokenizer.encodeDocument(prompt.text, limit);
    attempt = tooLong(model, prompt.text.length) ?? encodeUpToLimit(model, encode);
  }

  if ("excess" in attempt) throw overflow(attempt.excess, contextLength, advice);
  checkLength(attempt.ids.length, contextLength, { replyTokens: 1, advice });
  model.tokenizer.checkEmbedded(attempt.ids, model.vocabularySize);
  return attempt;
}

export function checkLength(
  tokenCount: number,
  contextLength: number,
  { replyTokens, advice }: { replyTokens: number; advice?: string },
): void {
  if (tokenCount === 0) throw new ShaderLMError("invalid-request", "The prompt is empty: it needs a token.");
  if (tokenCount + replyTokens > contextLength) throw overflow(`${tokenCount} tokens`, contextLength, advice);
}

export function chooseTemplate(model: ChatModel, rules: ReplyRules): ChatTemplate {
  const template = rules.tools.length > 0 ? model.toolTemplate : model.chatTemplate;
  if (template) return template;
  refuseEmptyTemplate(model);
  const advice =
    "Use an instruction-tuned model, the option chatTemplate, or completions.create with a raw prompt.";
  throw new ShaderLMError("template-failed", `This model has no chat template. ${advice}`);
}

async function encodeChat(model: ChatModel, chat: Chat): Promise<Attempt> {
  const { controls, images } = model;
  const { rules, reasoningEffort, truncation } = chat;
  const template = chooseTemplate(model, rules);
  const variables = controls.escape({
    ...(reasoningEffort && { enable_thinking: thinkingFor(reasoningEffort, template) }),
    ...chat.variables,
    ...(reasoningEffort && { reasoning_effort: reasoningEffort }),
  });
  const tools = rules.toolChoice === "none" ? [] : controls.escape(rules.tools);
  const usesTools =
    tools.length > 0 || chat.messages.some(({ role, tool_calls }) => tool_calls || role === "tool");
  // A separate template for tools loops over `tools` without checking for none, so it always gets a list.
  const needsTools = tools.length > 0 || template.source !== model.chatTemplate?.source;
  const calling = usesTools ? await import("../../text/tools/index.ts") : undefined;
  const hasLaterSystem = chat.messages.some(({ role }, index) => index > 0 && role === "system");
  const system = hasLaterSystem ? await import("./system-messages.ts") : undefined;
  const continuation = chat.continuesMessage ? await import("./continuation.ts") : undefined;
  continuation?.checkFinalMessage(chat.messages);
  const style = findReasoningStyle(template.source, controls);
  // Earlier replies keep their reasoning tags, which templates look for to drop the reasoning. No turn opens with them.
  const ownMarkup = style ? [style.open, style.close] : [];

  function encode(given: readonly Message[]): Attempt {
    const refusal = plainlyTooLong(model, given);
    if (refusal) return refusal;
    const messages = given.map((message) => {
      const { role, content, ...rest } = calling?.mendCalls(message, controls) ?? message;
      return {
        role,
        content: controls.escapeText(content, role === "assistant" ? ownMarkup : []),
        ...controls.escape(rest),
      };
    });
    const shown: Conversation = calling?.adaptConversation({ messages, tools }, template) ?? {
      messages,
      tools,
    };
    const render: RenderChat = (messages, more) => {
      const all = { ...variables, ...(needsTools && { tools: shown.tools }), ...more };
      return images?.render(template, messages, all) ?? template.render(messages, all);
    };
    const joined = system?.joinSystemMessages(shown.messages, render) ?? shown.messages;
    const continued = continuation?.renderContinued(joined, render, style);
    const text = continued?.text ?? render(joined);
    const attempt = encodeUpToLimit(model, (limit) => controls.encode(text, limit));
    const whole = "ids" in attempt && images ? images.expand(attempt.ids) : attempt;
    return { ...whole, start: continued?.start ?? { thinking: thinkingAfter(text, style) } };
  }
  if (!truncation) return encode(chat.messages);
  const { truncate } = await import("./truncation.ts");
  return truncate(model, { messages: chat.messages, encode, reasoningEnd: style?.close }, truncation);
}

/** A template that reads the effort itself decides what its levels mean. */
function thinkingFor(effort: string, template: ChatTemplate): boolean | undefined {
  if (effort === "none") return false;
  return template.source.includes("reasoning_effort") ? undefined : true;
}

function encodeUpToLimit({ contextLength }: ChatModel, encode: (limit: number) => number[]): Attempt {
  const limit = contextLength + COUNTED_EXCESS;
  const ids = encode(limit);
  return ids.length > limit ? atLeast(limit) : { ids };
}

/** Refuses messages before they are escaped and rendered, which costs more than counting them. */
function plainlyTooLong(model: ChatModel, messages: readonly Message[]): Attempt | undefined {
  const length = messages.reduce((sum, { content }) => sum + content.length, 0);
  const refusal = tooLong(model, length, messages.length);
  if (refusal) return refusal;
  const sideLength = messages.reduce((sum, { role, content, ...rest }) => sum + textLength(rest), 0);
  if (sideLength > MAX_SIDE_CHARACTERS)
    return {
      excess: `over ${MAX_SIDE_CHARACTERS} characters of reasoning, calls, names and ids, which is the limit`,
    };
  // Shorter text is likely to fit, and would only be encoded twice.
  if (length <= (model.contextLength + COUNTED_EXCESS) * AMPLE_CHARACTERS_A_TOKEN) return undefined;
  // A template may drop reasoning from an assistant's content, so that is not counted while it could all be reasoning.
  let said = messages.flatMap(({ role, content }) => (role === "assistant" ? [] : content)).join("");
  if (sideLength + length - said.length > MAX_SIDE_CHARACTERS)
    said = messages.map(({ content }) => content).join("");
  const attempt = encodeUpToLimit(model, (limit) => model.tokenizer.encode(said, { limit }));
  return "excess" in attempt ? attempt : undefined;
}

/** The total length of the strings and keys in JSON data. */
function textLength(data: unknown): number {
  if (typeof data === "string") return data.length;
  return Object.entries(Object(data)).reduce((sum, [key, value]) => sum + key.length + textLength(value), 0);
}

function tooLong(
  { contextLength, tokenizer }: ChatModel,
  length: number,
  messageCount = 0,
): Attempt | undefined {
  const fewestTokens = Math.max(Math.ceil(length / tokenizer.longestTokenLength), messageCount);
  return fewestTokens > contextLength ? atLeast(fewestTokens) : undefined;
}

function overflow(size: string, contextLength: number, advice = "Shorten it"): ShaderLMError {
  return new ShaderLMError(
    "context-overflow",
    `The prompt has ${size}, and the context holds ${contextLength} for prompt and reply together. ` +
      `${advice}, or load the model with a larger contextLength.`,
  );
}
