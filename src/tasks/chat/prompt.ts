/** Encodes a request's prompt into token ids that leave room in the context for a reply. */
import { ShaderLMError } from "../../error.ts";
import type { Chat, EncodedPrompt, Prompt, ReplyRules } from "../../protocol/backend.ts";
import type { ChatTemplate, Message } from "../../text/chat-template.ts";
import { restore } from "../../text/control-tokens.ts";
import { findReasoningStyle, thinkingAfter } from "../../text/reply/reasoning.ts";
import type { Conversation } from "../../text/tools/syntaxes.ts";
import type { ChatModel } from "./types.ts";

/** A prompt that is plainly too long is not encoded, since megabytes take seconds. */
type Attempt = EncodedPrompt | { fewestTokens: number };

export async function encodePrompt(model: ChatModel, prompt: Prompt): Promise<EncodedPrompt> {
  const { contextLength } = model;
  let attempt: Attempt;
  if (prompt.kind === "chat") attempt = await encodeChat(model, prompt);
  else if (prompt.kind === "ids") attempt = { ids: prompt.ids };
  else attempt = tooLong(model, prompt.text.length) ?? { ids: model.tokenizer.encodeDocument(prompt.text) };

  const advice = prompt.kind === "chat" ? chatAdvice(prompt) : undefined;
  if ("fewestTokens" in attempt) throw overflow(`at least ${attempt.fewestTokens}`, contextLength, advice);
  checkLength(attempt.ids.length, contextLength, { replyTokens: 1, advice });
  return attempt;
}

export function checkLength(
  tokenCount: number,
  contextLength: number,
  { replyTokens, advice }: { replyTokens: number; advice?: string },
): void {
  if (tokenCount === 0) throw new ShaderLMError("invalid-request", "The prompt is empty: it needs a token.");
  if (tokenCount + replyTokens > contextLength) throw overflow(String(tokenCount), contextLength, advice);
}

export function chooseTemplate({ chatTemplate, toolTemplate }: ChatModel, rules: ReplyRules): ChatTemplate {
  const template = rules.tools.length > 0 ? toolTemplate : chatTemplate;
  if (template) return template;
  const advice = "Use an instruction-tuned model, or completions.create with a raw prompt.";
  throw new ShaderLMError("template-failed", `This model has no chat template. ${advice}`);
}

async function encodeChat(model: ChatModel, chat: Chat): Promise<Attempt> {
  const { controls, contextLength } = model;
  const { rules, reasoningEffort, truncation } = chat;
  const template = chooseTemplate(model, rules);
  if (reasoningEffort !== undefined && !template.source.includes("reasoning_effort")) {
    const advice = "Some take chat_template_kwargs: { enable_thinking: false }.";
    throw new ShaderLMError("invalid-request", `This model's template has no "reasoning_effort". ${advice}`);
  }
  const variables = controls.escape({
    ...chat.variables,
    ...(reasoningEffort && { reasoning_effort: reasoningEffort }),
  });
  const tools = rules.toolChoice === "none" ? [] : controls.escape(rules.tools);
  const usesTools =
    tools.length > 0 || chat.messages.some(({ role, tool_calls }) => tool_calls || role === "tool");
  // A template that is only for tools loops over them without asking whether there are any.
  const needsTools = tools.length > 0 || template.source !== model.chatTemplate?.source;
  const adapt = usesTools ? (await import("../../text/tools/index.ts")).adaptConversation : undefined;
  const style = findReasoningStyle(template.source, controls);
  // Earlier replies keep their reasoning tags, which templates look for to drop the reasoning. No turn opens with them.
  const ownMarkup = style ? [style.open, style.close] : [];

  function encode(given: readonly Message[]): Attempt {
    const refusal = tooLong(
      model,
      given.reduce((sum, { content }) => sum + content.length, 0),
      given.length,
    );
    if (refusal) return refusal;
    const messages = given.map(({ role, content, ...rest }) => ({
      role,
      content: controls.escapeText(content, role === "assistant" ? ownMarkup : []),
      ...controls.escape(rest),
    }));
    const shown: Conversation = adapt?.({ messages, tools }, template) ?? { messages, tools };
    const text = template.render(shown.messages, {
      ...variables,
      ...(needsTools && { tools: shown.tools }),
    });
    return (
      tooLong(model, restore(text).length) ?? {
        ids: controls.encode(text),
        thinking: thinkingAfter(text, style),
      }
    );
  }
  if (!truncation) return encode(chat.messages);

  const replyTokens = Math.min(truncation.maxTokens ?? contextLength / 4, contextLength / 2);
  return dropOldestTurns(chat.messages, encode, contextLength - replyTokens);
}

/** Drops as few turns as it can. A turn starts with a user's message, so a call stays with its result. */
function dropOldestTurns(
  messages: readonly Message[],
  encode: (messages: readonly Message[]) => Attempt,
  maxTokens: number,
): Attempt {
  const starts = [0, ...messages.flatMap(({ role }, index) => (role === "user" ? [index] : []))];
  function attempt(turn: number) {
    const kept = messages.filter(({ role }, index) => role === "system" || index >= (starts[turn] ?? 0));
    const result = { ...encode(kept), droppedMessages: messages.length - kept.length };
    return { result, fits: "ids" in result && result.ids.length <= maxTokens };
  }
  let best = attempt(0);
  if (best.fits) return best.result;

  // The last turn stays even if it leaves less room than was asked for.
  let [tooFew, enough] = [0, starts.length - 1];
  best = attempt(enough);
  while (best.fits && enough - tooFew > 1) {
    const middle = (tooFew + enough) >> 1;
    const tried = attempt(middle);
    if (tried.fits) [enough, best] = [middle, tried];
    else tooFew = middle;
  }
  return best.result;
}

function tooLong(
  { contextLength, tokenizer }: ChatModel,
  textLength: number,
  messageCount = 0,
): Attempt | undefined {
  const fewestTokens = Math.max(Math.ceil(textLength / tokenizer.longestTokenLength), messageCount);
  return fewestTokens > contextLength ? { fewestTokens } : undefined;
}

function chatAdvice({ truncation }: Chat): string {
  return truncation
    ? "Only the system prompt and the last turn are left. Shorten them"
    : `Let truncation: "auto" drop old turns, shorten the messages`;
}

function overflow(tokenCount: string, contextLength: number, advice = "Shorten it"): ShaderLMError {
  return new ShaderLMError(
    "context-overflow",
    `The prompt has ${tokenCount} tokens, and the context holds ${contextLength} for prompt and reply together. ` +
      `${advice}, or load the model with a larger contextLength.`,
  );
}
