/** A question, which can be edited and sent again. */

import { useSignal } from "@preact/signals";
import { Pencil } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { loaded } from "../loading/session.ts";
import { IconButton } from "../ui/buttons.tsx";
import { MessageBox } from "./message-box.tsx";
import { ask, replying } from "./reply.ts";

export function Question({ text, position }: { text: string; position: number }) {
  const isEditing = useSignal<boolean>();
  const row = useRef<HTMLDivElement>(null);
  const setEditing = (value: boolean) => () => {
    isEditing.value = value;
  };
  // The editor had the focus. It is undefined until the first edit.
  useLayoutEffect(() => {
    if (isEditing.value === false) row.current?.querySelector("button")?.focus();
  }, [isEditing.value]);

  if (isEditing.value) return <Editor text={text} position={position} onClose={setEditing(false)} />;
  return (
    <div ref={row} class="asked">
      <IconButton label="Edit question" icon={Pencil} onClick={setEditing(true)} />
      <p class="question" dir="auto">
        {text}
      </p>
    </div>
  );
}

function Editor({ text, position, onClose }: { text: string; position: number; onClose(): void }) {
  const draft = useSignal(text);
  const canSend = loaded.value && !replying.value && draft.value.trim();
  return (
    <form
      class="composer editor"
      onSubmit={(event) => {
        event.preventDefault();
        if (!canSend) return;
        onClose();
        ask(draft.value.trim(), position);
      }}
    >
      <MessageBox label="Edited question" text={draft} onEscape={onClose} />
      <span class="note">
        {loaded.value ? "This replaces all that follows." : "Load a model to send it."}
      </span>
      <button type="button" onClick={onClose}>
        Cancel
      </button>
      <button type="submit" class="primary" disabled={!canSend}>
        Send again
      </button>
    </form>
  );
}
