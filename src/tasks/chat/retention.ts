/**
 * Where a retention ratio cuts a chat. Nothing remembers the last request, so the conversation itself marks the turns
 * at which it may be cut: one for each stretch of as many tokens as an overflow should drop. The cut is the first mark
 * from which the rest fits. A mark depends on no later turn, so the cut stays until the context overflows again.
 *
 * The tokens between marks are estimated without the template. A poor estimate changes only how much is dropped.
 */
import type { Message } from "../../text/chat-template.ts";
import type { ChatToFit } from "./attempt.ts";
import type { ChatModel } from "./types.ts";

/**
 * Counting starts anew, with a mark, every so many characters for each token of the context. A request then tokenises
 * one such section at most, about eight contexts of English, however long its history is.
 */
const SECTION_CHARACTERS_A_TOKEN = 32;
/** What a message adds to a section beside its content, so that sections of empty messages end too. */
const CHARACTERS_A_MESSAGE = 16;
const QUESTION: Message = { role: "user", content: "a" };
const ANSWER: Message = { role: "assistant", content: "a" };

interface Retention extends ChatToFit {
  ratio: number;
}

/** The first marked turn from `least` on, or `least` itself if the chat has none yet. */
export function findLastingCut(model: ChatModel, chat: Retention, least: number): number {
  const { messages, starts, maxTokens, ratio } = chat;
  const turns = starts.map((start, turn) =>
    messages.slice(start, starts[turn + 1]).filter(({ role }) => role !== "system"),
  );
  const sectionLength = model.contextLength * SECTION_CHARACTERS_A_TOKEN;
  let length = 0;
  const sections = turns.map((turn) => {
    const section = Math.floor(length / sectionLength);
    for (const { content } of turn) length += content.length + CHARACTERS_A_MESSAGE;
    return section;
  });

  const { fixedTokens, tokensOf } = measure(model, chat);
  const room = maxTokens - fixedTokens;
  // The cap leaves the chat room to grow, however large the ratio or the reply.
  const target = Math.min(ratio * model.contextLength, (maxTokens * (1 + 2 * ratio)) / 3);
  // Some turns stay even if the system prompt alone reaches the target.
  const kept = Math.max(target - fixedTokens, (ratio * room) / 2);
  const dropped = room - kept;

  const first = sections.indexOf(sections[least] as number);
  /** The tokens since the last mark, and those of the last turn among them. */
  let [sinceMark, previous] = [0, 0];
  for (let turn = first; turn < turns.length; turn++) {
    if (sections[turn] !== sections[least]) return turn;
    const tokens = tokensOf(turns[turn] ?? []);
    // One turn more is dropped, since a chat overflows by up to a turn. But a long turn, such as a pasted document,
    // is marked rather than passed, or it would go as soon as the next question came.
    if (turn === first || sinceMark - previous >= dropped || sinceMark + tokens > dropped + kept / 2) {
      if (turn >= least) return turn;
      sinceMark = 0;
    }
    sinceMark += tokens;
    previous = tokens;
  }
  return least;
}

/** `fixedTokens` are those of the system prompt and the tools. `tokensOf` gives up past the room for the prompt. */
function measure({ tokenizer, images }: ChatModel, { messages, encode, maxTokens, reasoningEnd }: Retention) {
  const system = messages.slice(
    0,
    messages.findIndex(({ role }) => role !== "system"),
  );
  function probe(...sample: Message[]): number {
    try {
      const attempt = encode([...system, ...sample]);
      return "ids" in attempt ? attempt.ids.length : 0;
    } catch {
      // A template that refuses the sample has still taken the request's own conversation.
      return 0;
    }
  }
  const fixedTokens = probe(QUESTION);
  const markupTokens = Math.max((probe(QUESTION, ANSWER, QUESTION) - fixedTokens) / 2 - 1, 0);

  function tokensOf(turn: readonly Message[]): number {
    let tokens = 0;
    for (const { role, content, tool_calls = [] } of turn) {
      if (tokens > maxTokens || content.length > maxTokens * tokenizer.longestTokenLength) return Infinity;
      const said = role === "assistant" && reasoningEnd ? content.split(reasoningEnd).at(-1) : content;
      const text = said + tool_calls.map((call) => JSON.stringify(call.function)).join("");
      tokens +=
        markupTokens + (images?.tokensIn(content) ?? 0) + tokenizer.encode(text, { limit: maxTokens }).length;
    }
    return tokens;
  }
  return { fixedTokens, tokensOf };
}
