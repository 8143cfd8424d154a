/** The messages that the model is sent for a branch of a chat. */

import type { ChatMessage } from "shaderlm";
import { type Answer, type Attachment, attachmentsOf, hasBegun } from "../chats/chat.ts";
import { picturesIn, type Turn } from "../chats/versions.ts";
import { fitsInRequest, MAX_PICTURES } from "../pictures/picture.ts";
import { findPicture } from "../pictures/store.ts";
import { pictureDetail } from "../settings/settings.ts";

/** Replaces a picture that is not sent. Without it, a model that is asked about the picture makes one up. */
const UNSEEN = "[A picture that you cannot see]";

/** A question as the model gets it. */
interface Asked {
  text: string;
  pictures: Blob[];
}

export interface History {
  /** The turns that were answered. */
  messages: ChatMessage[];
  /** The last question, after those before it that got no answer: "Please continue" is nothing without them. */
  questions: Asked[];
  /** The branch's pictures that the model is shown, and a count of the others. */
  pictures: { seen: Map<Attachment, Blob>; unseen: number };
}

/** The last turn is the one to answer. `UNSEEN` replaces each picture that `isWithheld`. */
export async function historyOf(
  turns: Turn[],
  isWithheld: (picture: Attachment) => boolean,
): Promise<History> {
  const last = turns.at(-1);
  const sent = turns.filter((turn) => turn === last || !wasTooLong(turn.answer));
  const blobs = await findNewest(picturesIn(sent).filter((picture) => !isWithheld(picture)));

  const history: History = { messages: [], questions: [], pictures: { seen: blobs, unseen: 0 } };
  for (const turn of sent) {
    const attachments = attachmentsOf(turn.question);
    const pictures = attachments.flatMap((attachment) => blobs.get(attachment) ?? []);
    const marks = Array<string>(attachments.length - pictures.length).fill(UNSEEN);
    history.pictures.unseen += marks.length;
    history.questions.push({ text: [...marks, turn.question.text].filter(Boolean).join("\n"), pictures });
    if (turn === last || !turn.answer.text.trim()) continue;
    history.messages.push(userMessage(history.questions), assistantMessage(turn.answer));
    history.questions = [];
  }
  return history;
}

/** The newest pictures that are on this device, as many as fit in one request. */
async function findNewest(attachments: Attachment[]): Promise<Map<Attachment, Blob>> {
  const blobs = new Map<Attachment, Blob>();
  for (const attachment of attachments.toReversed()) {
    if (blobs.size === MAX_PICTURES) break;
    const blob = await findPicture(attachment.id);
    if (!fitsInRequest([...blobs.values(), blob])) break;
    if (blob) blobs.set(attachment, blob);
  }
  return blobs;
}

/**
 * Joins questions into one message, since many templates demand alternating roles. Pictures go first, as models
 * were trained.
 */
export function userMessage(questions: Asked[]): ChatMessage {
  const texts = questions.map(({ text }) => text).filter(Boolean);
  const text = texts.join("\n\n");
  const detail = pictureDetail();
  const pictures = questions
    .flatMap((question) => question.pictures)
    .map((url) => ({ type: "image_url", image_url: { url, detail } }) as const);
  if (pictures.length === 0) return { role: "user", content: text };
  return { role: "user", content: text ? [...pictures, { type: "text", text }] : pictures };
}

export function assistantMessage({ text, reasoning }: Answer): ChatMessage {
  return { role: "assistant", content: text, reasoning_content: reasoning || undefined };
}

const wasTooLong = (answer: Answer) => answer.fault?.code === "context-overflow" && !hasBegun(answer);
