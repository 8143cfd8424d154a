/**
 * Starts replies, any number at once, and streams each into its chat: onto the page once a frame, and into the
 * store less often.
 */

import { batch, computed, effect, signal } from "@preact/signals";
import {
  type Answer,
  type Attachment,
  hasBegun,
  newChat,
  type Question,
  trimCutText,
  withMessage,
} from "../chats/chat.ts";
import { active, add, type Entry, entries, save } from "../chats/library.ts";
import { goTo } from "../chats/navigation.ts";
import { picturesIn, turnsTo } from "../chats/versions.ts";
import { titleOf } from "../loading/choice.ts";
import { encoderLine } from "../loading/encoder.ts";
import { loaded } from "../loading/loaded.ts";
import { announce } from "../ui/notices.tsx";
import { generate } from "./generate.ts";
import { markAsLive } from "./other-tabs.ts";
import { nameChat } from "./title.ts";

/** A crash costs at most this much of a reply. */
const SAVE_EVERY_MS = 2000;
/** A screen reader cannot pause or skim an announcement, so a long answer is left to be read in place. */
const MAX_SPOKEN_CHARACTERS = 600;

interface Reply {
  entry: Entry;
  answerId: string;
  stop(): void;
}

/** The replies that are streaming in this tab. */
export const replies = signal<Reply[]>([]);

/** The streaming reply that is on the screen, if any. */
export const shownReply = computed(() => {
  const currentId = active.value?.chat.value.currentId;
  return replies.value.find(({ entry, answerId }) => entry === active.value && answerId === currentId);
});

/** Adds a question to the open chat, or starts a chat with it. */
export function ask(text: string, pictures: Attachment[]): void {
  active.value ??= add(newChat(text, pictures));
  askVersion({ role: "user", id: "", parentId: active.value.chat.value.currentId, text }, pictures);
}

/** Adds `question` to the open chat under a new id, beside the versions of it that are there. */
export function askVersion({ attachments, ...question }: Question, pictures: Attachment[]): void {
  const entry = active.value;
  if (!entry || !loaded.value) return;
  const id = crypto.randomUUID();
  batch(() => {
    entry.chat.value = withMessage(entry.chat.value, {
      ...question,
      id,
      ...(pictures.length > 0 && { attachments: pictures }),
    });
    answerAgain(id);
  });
}

/** Adds an answer to a question of the open chat, beside those that it has. */
export function answerAgain(questionId: string): void {
  // The new version hides a streaming reply, which must not go on unseen.
  shownReply.value?.stop();
  const id = crypto.randomUUID();
  reply({
    role: "assistant",
    id,
    parentId: questionId,
    text: "",
    reasoning: "",
    model: "",
    ending: "unfinished",
  });
}

/** Continues an answer in place. One that has no text yet starts again. */
export function continueAnswer({ fault, figures, unseenPictures, ...answer }: Answer): void {
  const text = trimCutText(answer.text);
  const reasoning = text ? answer.reasoning : trimCutText(answer.reasoning);
  reply({ ...answer, text, reasoning, ending: "unfinished" });
}

async function reply(answer: Answer): Promise<void> {
  const [entry, model] = [active.value, loaded.value];
  if (!entry || !model) return;
  // Another model may continue an answer.
  const name = titleOf(model.choice);
  if (!hasBegun(answer)) answer.model = name;
  else if (!answer.model.endsWith(name)) answer.model += `, then ${name}`;

  let frame = 0;
  const paint = () => {
    cancelAnimationFrame(frame);
    frame = 0;
    entry.chat.value = withMessage(entry.chat.value, { ...answer });
  };
  // A hidden tab gets no frames, so a save does not wait for one.
  const paintAndSave = () => {
    paint();
    return save();
  };

  const controller = new AbortController();
  const running = { entry, answerId: answer.id, stop: () => controller.abort() };
  const unmark = markAsLive(entry.chat.value.id, answer.id);
  batch(() => {
    replies.value = [...replies.value, running];
    entry.chat.value = { ...entry.chat.value, currentId: answer.id, updatedAt: Date.now() };
    paintAndSave();
    goTo();
  });
  const saver = setInterval(paintAndSave, SAVE_EVERY_MS);
  // This tab or another may delete the chat.
  const unwatch = effect(() => void (entries.value.includes(entry) || running.stop()));

  const turns = turnsTo(entry.chat.value, answer.id);
  await generate(answer, {
    engine: model.engine,
    turns,
    signal: controller.signal,
    onText() {
      frame ||= requestAnimationFrame(paint);
    },
  });

  // Progress never reports a failure, so the encoder's line is cleared here. A download that outlasts a Stop sets
  // it again.
  if (picturesIn(turns).length > 0) encoderLine.value = undefined;
  unwatch();
  clearInterval(saver);
  announce(
    shownReply.value === running ? spoken(answer) : `The reply in “${entry.chat.value.title}” has ended.`,
  );
  batch(() => {
    paintAndSave().then(unmark);
    replies.value = replies.value.filter((other) => other !== running);
  });
  if (turns.length === 1 && ["complete", "length"].includes(answer.ending))
    await nameChat(entry, model.engine);
}

function spoken({ fault, text }: Answer): string {
  return fault?.text ?? (text.length <= MAX_SPOKEN_CHARACTERS ? text : "A long answer is ready.");
}
