/** A text box that grows with its text, and submits its form on Enter. */

import type { Signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Safari ends a composition before it reports the Enter that ended it, but marks that key with this code. */
const COMPOSITION_KEY_CODE = 229;

interface Props {
  label: string;
  text: Signal<string>;
  placeholder?: string;
  onEscape(): void;
  /** The box takes the focus when it appears, and whenever this changes. */
  focusKey?: unknown;
}

export function MessageBox({ label, text, placeholder, onEscape, focusKey }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  // A touch keyboard has no Shift+Enter for a new line, and covers half the page when it opens.
  const isTouch = matchMedia("(pointer: coarse)").matches;
  useLayoutEffect(() => {
    if (!isTouch) box.current?.focus();
  }, [focusKey]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing || event.keyCode === COMPOSITION_KEY_CODE) return;
    if (event.key === "Escape") onEscape();
    if (event.key !== "Enter" || event.shiftKey || isTouch) return;
    event.preventDefault();
    box.current?.form?.requestSubmit();
  }

  return (
    <textarea
      ref={box}
      dir="auto"
      aria-label={label}
      placeholder={placeholder}
      value={text.value}
      onKeyDown={onKeyDown}
      onInput={(event) => {
        text.value = event.currentTarget.value;
      }}
    />
  );
}
