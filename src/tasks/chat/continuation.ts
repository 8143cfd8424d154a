/**
 * The prompt for `continue_final_message`, which ends inside the assistant's last message. A plain chat never loads this.
 *
 * As in transformers, a marker is put after the message's text, and the rendered chat is cut at that marker. So it
 * does not matter what the template writes after a message, or where else the same text occurs.
 */
import { ShaderLMError } from "../../error.ts";
import type { Json } from "../../fields.ts";
import type { Message } from "../../text/chat-template.ts";
import { restore } from "../../text/control-tokens.ts";
import { SPACE } from "../../text/jinja/text.ts";
import { type ReasoningStyle, type ReplyStart, thinkingAfter } from "../../text/reply/reasoning.ts";

/** Renders escaped messages with the request's template and variables, and with these variables too. */
export type RenderChat = (messages: readonly Message[], variables?: Json) => string;

/** A prompt, and the white space that the template trimmed off its end. */
interface OpenText {
  text: string;
  trimmedSpace: string;
}

const IS_SPACE = new RegExp(`[${SPACE}]`, "u");

const refusal = (reason: string) =>
  new ShaderLMError("invalid-request", `"continue_final_message" cannot be honoured: ${reason}.`);

export function checkFinalMessage(messages: readonly Message[]): void {
  const { role, tool_calls } = messages.at(-1) ?? {};
  if (role !== "assistant")
    throw refusal(`the last message must be the assistant's, but its role is "${role}"`);
  if (tool_calls) throw refusal("the last message has tool calls, and only text can be continued");
}

/** Undefined for a chat that ends with a question, such as the samples with which retention measures a template. */
export function renderContinued(
  messages: readonly Message[],
  render: RenderChat,
  style: ReasoningStyle | undefined,
): { text: string; start: ReplyStart } | undefined {
  const last = messages.at(-1);
  if (last?.role !== "assistant") return undefined;
  const { content, reasoning_content: reasoning } = last;
  if (reasoning && !content) {
    if (!style) throw refusal("the last message has only reasoning, and this model does not reason");
    // Some templates refuse a message with no content. This one comes after the cut.
    const answered = messages.with(-1, { ...last, content: "." });
    const { text, trimmedSpace } = renderUpTo("reasoning_content", answered, render) ?? {
      text: openReasoning(render(messages.slice(0, -1), { add_generation_prompt: true }), style) + reasoning,
    };
    return { text, start: { thinking: "open", continuesText: true, trimmedSpace } };
  }

  const open = renderUpTo("content", messages, render);
  if (!open) throw refusal("this model's chat template drops or rewrites the last message");
  const { text, trimmedSpace } = open;
  // gpt-oss's template has opened the channel of the answer, even for an empty one.
  if (!content && !style?.answer)
    return { text, start: { thinking: thinkingAfter(text, style), trimmedSpace } };
  const answer = answerIn(content, style);
  const thinking = answer === undefined ? "open" : "closed";
  return { text, start: { thinking, continuesText: true, trimmedSpace, answer: restore(answer ?? "") } };
}

/** The prompt up to the end of one field of the last message. Undefined if the template does not print that whole. */
function renderUpTo(
  field: "content" | "reasoning_content",
  messages: readonly Message[],
  render: RenderChat,
): OpenText | undefined {
  const last = messages.at(-1) as Message;
  const given = last[field] ?? "";
  // Random, so that no message can hold it. The space after it shows whether the template trims.
  const marker = crypto.randomUUID();
  const marked = messages.with(-1, { ...last, [field]: `${given}${marker} ` });
  const rendered = render(marked, { add_generation_prompt: false });
  const end = rendered.lastIndexOf(marker);
  const whole = rendered.slice(0, end).replaceAll(marker, "");
  if (end < 0 || !whole.includes(trimEnd(given).trimStart())) return undefined;
  const text = rendered[end + marker.length] === " " ? whole : trimEnd(whole);
  return { text, trimmedSpace: whole.slice(text.length) };
}

/** Ends the prompt for a new reply as the model would have begun its reasoning, for a template that prints none. */
function openReasoning(prompt: string, style: ReasoningStyle): string {
  const { open, label = "", close } = style;
  const thinking = thinkingAfter(prompt, style);
  if (thinking === "open") return prompt;
  // Reasoning starts on a new line, except in gpt-oss and Mistral.
  if (thinking === "optional") return prompt + open + label + (label || open === "<think>" ? "\n" : "");
  // With thinking switched off, the prompt ends with empty reasoning, or only with its closing tag.
  return openReasoning(prompt.slice(0, prompt.lastIndexOf(close)), style);
}

/** A content may begin with its own reasoning, in the model's tags. Undefined if that reasoning is still open. */
function answerIn(content: string, style: ReasoningStyle | undefined): string | undefined {
  if (!style || !content.trimStart().startsWith(style.open)) return content;
  const end = content.indexOf(style.close);
  return end < 0 ? undefined : content.slice(end + style.close.length).replace(/^\n+/, "");
}

/** As Python's `rstrip`, whose white space is not quite JavaScript's. */
function trimEnd(text: string): string {
  let end = text.length;
  while (IS_SPACE.test(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}
