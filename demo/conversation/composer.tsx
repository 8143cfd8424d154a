/** Where a question is written and sent, and a reply stopped. */

import { signal } from "@preact/signals";
import { ArrowUp, Braces, Lightbulb, Square } from "lucide-preact";
import { active } from "../chats/library.ts";
import { change, settings } from "../settings/settings.ts";
import { IconButton } from "../ui/buttons.tsx";
import { MessageBox } from "./message-box.tsx";
import { ask, replying, stopReply } from "./reply.ts";

/** Outlives the box, which leaves the page while a model loads. */
const draft = signal("");

export function Composer() {
  const { isReasoning, schema } = settings.value;
  function send() {
    const question = draft.value.trim();
    if (!question || replying.value) return;
    draft.value = "";
    ask(question);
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
        onEscape={stopReply}
        focusKey={active.value}
      />
      <button
        type="button"
        class="quiet chip"
        title="Lets a model that can reason think before it answers"
        aria-pressed={isReasoning}
        onClick={() => change({ isReasoning: !isReasoning })}
      >
        <Lightbulb />
        Reason
      </button>
      {schema.trim() && (
        <span class="note chip">
          <Braces />
          JSON schema
        </span>
      )}
      {/* One button, so that it keeps the focus as its job changes. */}
      <IconButton
        class="primary icon send"
        label={replying.value ? "Stop" : "Send"}
        icon={replying.value ? Square : ArrowUp}
        aria-disabled={!replying.value && !draft.value.trim()}
        onClick={replying.value ? stopReply : send}
      />
    </form>
  );
}
