/** Clients send several system messages, which some templates refuse and others drop. A chat with one never loads this. */
import type { Message } from "../../text/chat-template.ts";
import type { RenderChat } from "./continuation.ts";

const RULES = ["the-first-rule", "the-second-rule"];
const SAMPLE: Message[] = [
  ...RULES.map((content): Message => ({ role: "system", content })),
  { role: "user", content: "the-question" },
];

/** Joins neighbouring system messages with a blank line, unless the template shows each. */
export function joinSystemMessages(messages: readonly Message[], render: RenderChat): readonly Message[] {
  const joined: Message[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (last?.role === "system" && message.role === "system") {
      const gap = last.content && message.content ? "\n\n" : "";
      joined[joined.length - 1] = { ...last, content: last.content + gap + message.content };
    } else joined.push(message);
  }
  return joined.length === messages.length || showsSeveral(render) ? messages : joined;
}

function showsSeveral(render: RenderChat): boolean {
  try {
    const prompt = render(SAMPLE);
    return RULES.every((rule) => prompt.includes(rule));
  } catch {
    return false;
  }
}
