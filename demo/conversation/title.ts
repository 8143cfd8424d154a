/** Has the model title a chat after its first answer. */

import type { Engine } from "shaderlm";
import { asTitle, attachmentsOf } from "../chats/chat.ts";
import { type Entry, update } from "../chats/library.ts";
import { shownTurns } from "../chats/versions.ts";

const INSTRUCTION = "Do not answer the message above. Give its topic as a short title, in its language.";
const QUESTION_CHARACTERS = 400;
const MAX_TOKENS = 24;
/** Replies have priority 0, and a lower number goes first. */
const PRIORITY = 1;

/** If the model gives nothing like a title, the chat keeps the start of its question. */
export async function nameChat(entry: Entry, engine: Engine): Promise<void> {
  const [turn] = shownTurns(entry.chat.value);
  if (!turn || entry.chat.value.titledBy) return;
  // The answer tells what a picture shows, at far less cost than the picture.
  const topic = [turn.question, ...(attachmentsOf(turn.question).length > 0 ? [turn.answer] : [])];
  const text = topic
    .map((message) => message.text)
    .join("\n\n")
    .trim();
  const question = text.slice(0, QUESTION_CHARACTERS).replace(/\p{Surrogate}$/u, "");
  const completion = await engine.chat.completions
    .create({
      messages: [
        { role: "user", content: `${question}\n\n${INSTRUCTION}` },
        // Given the start of its answer, even a tiny model keeps to the form.
        { role: "assistant", content: 'Title: "' },
      ],
      continue_final_message: true,
      chat_template_kwargs: { enable_thinking: false },
      stop: ['"', "”", "\n"],
      temperature: 0,
      max_tokens: MAX_TOKENS,
      priority: PRIORITY,
    })
    .catch(() => undefined);
  const choice = completion?.choices[0];
  const title = asTitle(choice?.message.content ?? "").replace(/^[*#\s]+|[*.\s]+$/g, "");
  // The visitor may have renamed the chat meanwhile.
  if (choice?.finish_reason !== "stop" || !/\p{L}/u.test(title) || entry.chat.value.titledBy) return;
  await update(entry, (chat) => ({ ...chat, title, titledBy: "model" }));
}
