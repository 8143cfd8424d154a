/** Renames a chat. Enter or leaving the field saves the title, and Escape does not. An empty field changes nothing. */

import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { isComposing } from "../ui/input.ts";
import { asTitle } from "./chat.ts";
import { type Entry, update } from "./library.ts";

export function TitleEditor({ entry, onDone, onLeave }: { entry: Entry; onDone(): void; onLeave(): void }) {
  const field = useRef<HTMLInputElement>(null);
  // The model's title may arrive meanwhile, and must not replace what is being typed.
  const initial = useRef(entry.chat.peek().title).current;
  const text = useSignal(initial);
  useLayoutEffect(() => field.current?.select(), []);

  function rename() {
    const title = asTitle(text.value);
    if (title) update(entry, (chat) => ({ ...chat, title, titledBy: "user" }));
  }
  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event) || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") rename();
    // Removing the field may fire `blur`, which must then find nothing to save.
    text.value = initial;
    onDone();
  }
  return (
    <input
      ref={field}
      aria-label="Title"
      dir="auto"
      enterkeyhint="done"
      value={text.value}
      onInput={(event) => {
        text.value = event.currentTarget.value;
      }}
      onKeyDown={onKeyDown}
      onBlur={() => {
        if (text.value !== initial) rename();
        onLeave();
      }}
    />
  );
}
