/** Where a question is written and sent, and a reply stopped. */

import { ArrowUp, Braces, Lightbulb, Square } from "lucide-preact";
import { setDraft, useDraft } from "../chats/drafts.ts";
import { activeId } from "../chats/navigation.ts";
import { canReason } from "../loading/loaded.ts";
import { change, settings } from "../settings/settings.ts";
import { IconButton } from "../ui/buttons.tsx";
import { MessageBox } from "./message-box.tsx";
import { ask, shownReply } from "./reply.ts";

interface Props {
  /** The last answer is still being written, in this tab or another. */
  isWaiting: boolean;
}

export function Composer({ isWaiting }: Props) {
  const { isReasoning, schema } = settings.value;
  const place = { chatId: activeId.value };
  const draft = useDraft(place) ?? "";
  const reply = shownReply.value;
  const canSend = draft.trim() !== "" && !isWaiting;
  function send() {
    if (!canSend) return;
    ask(draft.trim());
    setDraft(place);
  }
  return (
    <form
      class="composer"
      onSubmit={(event) => {
        event.preventDefault();
        send();
      }}
    >
      <MessageBox
        label="Message"
        placeholder="Ask anything"
        text={draft}
        onText={(text) => setDraft(place, text || undefined)}
        onEscape={() => reply?.stop()}
      />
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
