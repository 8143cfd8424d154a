/** Where a question is written and sent, and a reply stopped. */

import { ArrowUp, Braces, Lightbulb, Square } from "lucide-preact";
import { clearDraft, setDraft, useDraft, useDraftPictures } from "../chats/drafts.ts";
import { activeId } from "../chats/navigation.ts";
import { DictationSlot, MicrophoneButton } from "../dictation/microphone-button.tsx";
import { canReason } from "../loading/loaded.ts";
import { isAttaching, onPaste } from "../pictures/attach.ts";
import { AttachButtons } from "../pictures/attach-buttons.tsx";
import { DraftPictures } from "../pictures/pictures.tsx";
import { change, settings } from "../settings/settings.ts";
import { IconButton } from "../ui/buttons.tsx";
import { BlindNote } from "./blind-note.tsx";
import { MessageBox } from "./message-box.tsx";
import { ask, shownReply } from "./reply.ts";

interface Props {
  /** The last answer is still being written, in this tab or another. */
  isWaiting: boolean;
  /** A question that is shown has pictures. */
  hasPictures: boolean;
}

export function Composer({ isWaiting, hasPictures }: Props) {
  const { isReasoning, schema } = settings.value;
  const place = { chatId: activeId.value };
  const draft = useDraft(place) ?? "";
  const reply = shownReply.value;
  const pictures = useDraftPictures(place);
  const canSend = (draft.trim() !== "" || pictures.length > 0) && !isWaiting && !isAttaching(place);
  function send() {
    if (!canSend) return;
    ask(draft.trim(), pictures);
    clearDraft(place);
  }
  return (
    <form
      class="composer"
      onSubmit={(event) => {
        event.preventDefault();
        send();
      }}
    >
      <DictationSlot />
      {(hasPictures || pictures.length > 0) && <BlindNote />}
      <DraftPictures place={place} pictures={pictures} />
      <MessageBox
        label="Message"
        placeholder="Ask anything"
        text={draft}
        onText={(text) => setDraft(place, text || undefined)}
        onEscape={() => reply?.stop()}
        onPaste={(event) => onPaste(place, event)}
      />
      <AttachButtons place={place} />
      {canReason.value && (
        <button
          type="button"
          class="quiet chip"
          title="Lets the model think before it answers"
          aria-pressed={isReasoning}
          data-repeats
          onClick={() => change({ isReasoning: !isReasoning })}
        >
          <Lightbulb />
          Reason
        </button>
      )}
      {schema.trim() && (
        <span class="note chip">
          <Braces />
          JSON schema
        </span>
      )}
      <MicrophoneButton />
      {/* One button, so that it keeps the focus as its job changes. */}
      <IconButton
        class="primary icon send"
        label={reply ? "Stop" : "Send"}
        icon={reply ? Square : ArrowUp}
        aria-disabled={!reply && !canSend}
        onClick={reply?.stop ?? send}
      />
    </form>
  );
}
