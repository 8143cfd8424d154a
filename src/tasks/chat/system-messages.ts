/**
 * Clients send system messages after the first message, which some templates refuse and others drop. A chat that has
 * none never loads this.
 */
import type { Message } from "../../text/chat-template.ts";
import { OutOfSteps } from "../../text/jinja/budget.ts";
import type { RenderChat } from "./continuation.ts";

/** Stands for a system message in a trial render. It is random, so that no other message can spell it. */
const MARKER = `${crypto.getRandomValues(new BigUint64Array(1))}:`;
const MARKERS = new RegExp(`${MARKER}\\d+;`, "g");

const isSystem = ({ role }: Message) => role === "system";

/** Changes as little as the template needs to show every system message: nothing, or neighbours, or all of them. */
export function joinSystemMessages(messages: readonly Message[], render: RenderChat): readonly Message[] {
  if (showsEach(messages, render)) return messages;
  const joined = joinNeighbours(messages);
  if (joined.length < messages.length && showsEach(joined, render)) return joined;
  return joinNeighbours([...messages.filter(isSystem), ...messages.filter((message) => !isSystem(message))]);
}

function joinNeighbours(messages: readonly Message[]): Message[] {
  const joined: Message[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (last && isSystem(last) && isSystem(message)) {
      const gap = last.content && message.content ? "\n\n" : "";
      joined[joined.length - 1] = { ...last, content: last.content + gap + message.content };
    } else joined.push(message);
  }
  return joined;
}

/** The chat itself is tried, since a template may take a system message in one place and not in another. */
function showsEach(messages: readonly Message[], render: RenderChat): boolean {
  const marked = messages.map((message, index) =>
    isSystem(message) ? { ...message, content: `${MARKER}${index};` } : message,
  );
  try {
    return new Set(render(marked).match(MARKERS)).size === messages.filter(isSystem).length;
  } catch (error) {
    // The chat is too long for the template in any order.
    if ((error as Error).cause instanceof OutOfSteps) throw error;
    return false;
  }
}
