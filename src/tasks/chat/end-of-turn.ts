/** Fine-tunes often keep their base model's generation_config.json, which lacks the token that ends a turn. */
import type { ChatTemplate, Message } from "../../text/chat-template.ts";
import type { ModelText } from "../../text/load.ts";
import { findReasoningStyle } from "../../text/reply/reasoning.ts";

const [THOUGHT, ANSWER, TOOL] = ["the-thought", "the-answer", "the-tool"];
const QUESTION: Message = { role: "user", content: "the-question" };
const REPLY = { role: "assistant" as const, content: ANSWER, reasoning_content: THOUGHT, reasoning: THOUGHT };
const CALLING: Message = {
  ...REPLY,
  tool_calls: [{ id: "123456789", type: "function", function: { name: TOOL, arguments: {} } }],
};
/** What a template writes between the parts of one turn. */
const INSIDE_TURN = new RegExp(`(${THOUGHT}|${ANSWER}).*(${ANSWER}|${TOOL})`, "s");

type Ends = [plain: number[], withTools: number[]];

const found = new WeakMap<ChatTemplate, Ends>();

/**
 * Finds the tokens that end a turn by rendering sample chats. An end is the first control token after the answer that
 * the template does not also write inside a turn. The last turn and an earlier one may have different ends.
 */
export function endsOfTurn({ tokenizer, controls }: ModelText, template: ChatTemplate): Ends {
  const known = found.get(template);
  if (known) return known;
  function render(...messages: Message[]): string {
    try {
      return template.render(messages, { add_generation_prompt: false, enable_thinking: true, tools: [] });
    } catch {
      // Such a template may still take the request's own conversation.
      return "";
    }
  }
  const texts = [render(QUESTION, REPLY), render(QUESTION, REPLY, QUESTION)];
  function endsOutside(turns: string[]): number[] {
    // gpt-oss ends each message with a token that does not end its turn.
    const inside = turns.map((text) => INSIDE_TURN.exec(text)?.[0]);
    const inTurn = tokenizer.encode(
      [...inside, findReasoningStyle(template.source, controls)?.close].join(" "),
    );
    return texts.flatMap((text) => {
      const after = tokenizer.encode(text.split(ANSWER)[1]?.trimStart() ?? "");
      const first = after.find((id) => !controls.has(id) || !inTurn.includes(id)) ?? -1;
      return controls.has(first) ? first : [];
    });
  }
  // Nemotron Nano v2 writes its end token between an answer and a call too, which matters only if a call may follow.
  const ends: Ends = [endsOutside(texts), endsOutside([...texts, render(QUESTION, CALLING)])];
  found.set(template, ends);
  return ends;
}
