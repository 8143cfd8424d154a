/** A text box that grows with its text, and submits its form on Enter. */

import { isComposing, isTouch } from "../ui/input.ts";

interface Props {
  label: string;
  text: string;
  placeholder?: string;
  onText(text: string): void;
  onEscape(): void;
  onPaste(event: ClipboardEvent): void;
}

export function MessageBox({ label, text, placeholder, onText, onEscape, onPaste }: Props) {
  function onKeyDown(event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }) {
    if (isComposing(event)) return;
    if (event.key === "Escape") onEscape();
    if (event.key !== "Enter" || event.shiftKey || isTouch()) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  }

  return (
    <textarea
      dir="auto"
      aria-label={label}
      placeholder={placeholder}
      value={text}
      onKeyDown={onKeyDown}
      onPaste={onPaste}
      onInput={(event) => onText(event.currentTarget.value)}
    />
  );
}
