/** Asks the engine, and streams its reply into a chat: onto the page once a frame, into the store less often. */

import { signal } from "@preact/signals";
import { type ChatMessage, type Engine, ShaderLMError, type Usage } from "shaderlm";
import { type Figures, newChat, type Turn } from "../chats/chat.ts";
import { active, add, type Entry, save } from "../chats/library.ts";
import { titleOf } from "../loading/choice.ts";
import { loaded } from "../loading/session.ts";
import { requestOptions, settings } from "../settings/settings.ts";
import { announce, notify } from "../ui/notices.tsx";
import { count, messageOf } from "../wording.ts";

/** A crash costs at most this much of a reply. */
const SAVE_EVERY_MS = 2000;
/** A screen reader cannot pause or skim an announcement, so a long answer is left to be read in place. */
const MAX_SPOKEN_CHARACTERS = 600;
/** The engine's own advice is for programmers. */
const TOO_LONG = "This does not fit the context. Shorten it, or raise the context length in the settings.";

export const replying = signal<{ entry: Entry; controller: AbortController }>();

export function stopReply(): void {
  replying.value?.controller.abort();
}

/** Adds a turn to the open chat. With `position`, it takes the place of that turn and all later ones. */
export async function ask(question: string, position?: number): Promise<void> {
  const model = loaded.value;
  if (!model || replying.value) return;
  const entry = active.value ?? add(newChat(question));
  const before = entry.chat.value.turns;
  const history = before.slice(0, position);
  const turn: Turn = {
    question,
    answer: "",
    reasoning: "",
    model: titleOf(model.choice),
    ending: "unfinished",
  };
  const controller = new AbortController();
  const updatedAt = Date.now();

  let frame: number | undefined;
  function paint() {
    if (frame !== undefined) cancelAnimationFrame(frame);
    frame = undefined;
    entry.chat.value = { ...entry.chat.value, updatedAt, turns: [...history, { ...turn }] };
  }
  // A hidden tab gets no frames, so a save does not wait for one.
  function paintAndSave() {
    paint();
    save();
  }

  entry.isReplying = true;
  active.value = entry;
  replying.value = { entry, controller };
  paintAndSave();
  const saver = setInterval(paintAndSave, SAVE_EVERY_MS);
  await streamInto(turn, {
    engine: model.engine,
    messages: messagesOf(history, question),
    signal: controller.signal,
    onText() {
      frame ??= requestAnimationFrame(paint);
    },
  });
  clearInterval(saver);
  paintAndSave();
  entry.isReplying = false;
  replying.value = undefined;
  announce(spoken(turn));

  // Another answer to the last question is what was asked for. To lose more than that may be a mistake.
  const replaced = before.slice(history.length).filter(({ answer }) => answer);
  if (replaced.length > (turn.ending === "complete" ? 1 : 0)) {
    offerUndo(entry, before, `Replaced ${count(replaced.length, "earlier answer")}.`);
  }
}

function spoken({ error, answer }: Turn): string {
  return error ?? (answer.length <= MAX_SPOKEN_CHARACTERS ? answer : "A long answer is ready.");
}

function offerUndo({ chat }: Entry, turns: Turn[], text: string): void {
  const offeredAt = chat.value;
  notify(text, () => {
    // If the chat has gone on since, that must not be lost in its turn.
    if (chat.value === offeredAt) chat.value = { ...offeredAt, turns };
    else active.value = add({ ...offeredAt, id: crypto.randomUUID(), turns });
    save();
  });
}

interface Request {
  engine: Engine;
  messages: ChatMessage[];
  signal: AbortSignal;
  onText(): void;
}

async function streamInto(turn: Turn, { engine, messages, signal, onText }: Request): Promise<void> {
  try {
    const options = requestOptions(engine.info);
    if (options.response_format) turn.isJson = true;
    const stream = await engine.chat.completions.create(
      {
        ...options,
        messages,
        // A full chat drops to half the context, so that it is not read again on every turn.
        truncation: { type: "retention_ratio", retention_ratio: 0.5 },
        stream: true,
        stream_options: { include_usage: true },
      },
      { signal },
    );
    for await (const { choices, usage } of stream) {
      const [choice] = choices;
      turn.reasoning += choice?.delta.reasoning_content ?? "";
      turn.answer += choice?.delta.content ?? "";
      if (choice?.finish_reason) turn.ending = choice.finish_reason === "length" ? "length" : "complete";
      if (usage) turn.figures = figuresOf(usage, engine.info.contextLength);
      onText();
    }
  } catch (error) {
    const code = error instanceof ShaderLMError ? error.code : undefined;
    // Loading another model disposes of this one.
    turn.ending = signal.aborted || code === "disposed" ? "stopped" : "failed";
    if (turn.ending === "failed") turn.error = code === "context-overflow" ? TOO_LONG : messageOf(error);
  }
}

/** A question that got no answer is left out: many templates demand that the roles alternate. */
function messagesOf(history: Turn[], question: string): ChatMessage[] {
  const systemPrompt = settings.value.systemPrompt.trim();
  const messages: ChatMessage[] = systemPrompt ? [{ role: "system", content: systemPrompt }] : [];
  for (const turn of history.filter(({ answer }) => answer)) {
    messages.push(
      { role: "user", content: turn.question },
      { role: "assistant", content: turn.answer, reasoning_content: turn.reasoning || undefined },
    );
  }
  return [...messages, { role: "user", content: question }];
}

function figuresOf(usage: Usage, contextLength: number): Figures {
  return {
    firstTokenMs: usage.timings.first_token_ms,
    tokensPerSecond: usage.timings.decode_tokens_per_second,
    replyTokens: usage.completion_tokens,
    contextTokens: usage.total_tokens,
    contextLength,
    droppedMessages: usage.dropped_messages ?? 0,
  };
}
