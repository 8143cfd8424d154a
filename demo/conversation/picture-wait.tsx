/** What an answer shows before its first token while the image encoder loads or runs. */

import { attachmentsOf, type Question } from "../chats/chat.ts";
import { active } from "../chats/library.ts";
import { picturesIn, shownTurns } from "../chats/versions.ts";
import { encoderLine } from "../loading/encoder.ts";
import { canSee } from "../loading/loaded.ts";

const TITLE = "Loading the part of the model that sees";

export function PictureWait({ question }: { question: Question }) {
  const line = encoderLine.value;
  const chat = active.value?.chat.value;
  // A chat without pictures does not wait for a download that another has started.
  if (line && chat && picturesIn(shownTurns(chat)).length > 0) {
    return (
      <div class="loading">
        <p>
          {TITLE}
          <span class="note">{line.text}</span>
        </p>
        <progress aria-label={TITLE} value={line.fraction} />
      </div>
    );
  }
  const { length } = attachmentsOf(question);
  if (!canSee.value || length === 0) return null;
  return <p class="note">Looking at the {length === 1 ? "picture" : "pictures"}…</p>;
}
