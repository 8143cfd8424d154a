/** Earlier calls and their results, in the shape that a model's template can put into a prompt. */
import { ShaderLMError } from "../../error.ts";
import type { ChatTemplate, Message } from "../chat-template.ts";
import { type CallSyntax, type Conversation, findSyntax } from "./syntaxes.ts";

function requireSyntax({ source }: ChatTemplate): CallSyntax {
  const syntax = findSyntax(source);
  if (syntax) return syntax;
  const reason = /\btools\b/.test(source)
    ? "calls tools in a syntax that is not supported"
    : "has no place for tools";
  throw new ShaderLMError(
    "invalid-request",
    `This model's chat template ${reason}. Leave out "tools", tool calls and their results, or load another model.`,
  );
}

/** The conversation must be escaped already, since this function adds markup that must stay as it is. */
export function adaptConversation(conversation: Conversation, template: ChatTemplate): Conversation {
  const syntax = requireSyntax(template);
  let { messages } = conversation;
  if (syntax.calls === "single") messages = withOneCallEach(messages);
  // Without this, Granite 3, SmolLM3 and others would see a result with no call before it.
  if (!template.source.includes("tool_calls"))
    messages = messages.map((message) => withCallsInContent(message, syntax));
  else if (syntax.opens[0] === "[TOOL_CALLS]" && template.source.includes("must alternate"))
    messages = withUnansweredCallsAsText(messages, syntax);
  const adapted = { ...conversation, messages };
  return syntax.adapt?.(adapted) ?? adapted;
}

/** Several calls and then their results become a call, its result, the next call, and so on. */
function withOneCallEach(messages: readonly Message[]): Message[] {
  // Ids may repeat. Each id's results are stacked with the earliest on top, and leave as they are passed.
  const results = new Map<string | undefined, Message[]>();
  for (const message of messages.toReversed()) {
    const stack = results.get(message.tool_call_id) ?? [];
    stack.push(message);
    results.set(message.tool_call_id, stack);
  }
  const moved = new Set<Message>();
  return messages.flatMap((message) => {
    if (moved.has(message)) return [];
    results.get(message.tool_call_id)?.pop();
    const { tool_calls: calls = [] } = message;
    if (calls.length < 2) return [message];
    return calls.flatMap((call, order) => {
      const result = results.get(call.id)?.pop();
      if (result) moved.add(result);
      const asking: Message = order === 0 ? message : { role: "assistant", content: "" };
      return [{ ...asking, tool_calls: [call] }, ...(result ? [result] : [])];
    });
  });
}

/** Mistral's templates count no message with calls as a turn, so they refuse a user's message right after one. */
function withUnansweredCallsAsText(messages: readonly Message[], syntax: CallSyntax): Message[] {
  let lastTurn: Message["role"] | undefined;
  return messages.map((message, index) => {
    const { role } = message;
    if (role !== "tool" && !message.tool_calls) lastTurn = role;
    if (!message.tool_calls || lastTurn !== "user" || messages[index + 1]?.role !== "user") return message;
    const { tool_calls, ...asText } = withCallsInContent(message, syntax);
    return asText;
  });
}

function withCallsInContent(message: Message, syntax: CallSyntax): Message {
  const { opens, close = "", padding = "" } = syntax;
  const { write } = syntax.form;
  if (!message.tool_calls || !write) return message;
  const calls = message.tool_calls.map((call) => write(call.function.name, call.function.arguments));
  const bodies = syntax.calls === "list" ? [`[${calls.join(", ")}]`] : calls;
  const blocks = bodies.map((body) => opens[0] + padding + body + padding + close);
  return { ...message, content: [message.content, ...blocks].filter(Boolean).join(padding) };
}
