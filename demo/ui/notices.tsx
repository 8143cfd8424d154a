/** Passing remarks: those that everyone sees, and those that only a screen reader speaks. */

import { signal } from "@preact/signals";
import { X } from "lucide-preact";

interface Notice {
  text: string;
  undo?: () => void;
}

const SHOWN_MS = 12_000;
const notices = signal<Notice[]>([]);
const announcement = signal<{ text: string; key: number }>();

export function notify(text: string, undo?: () => void): void {
  const notice = { text, undo };
  notices.value = [...notices.value, notice];
  setTimeout(() => dismiss(notice), SHOWN_MS);
}

export function announce(text: string): void {
  // A new key makes a new element, so the same words are spoken again.
  announcement.value = { text, key: performance.now() };
}

function dismiss(notice: Notice): void {
  notices.value = notices.value.filter((other) => other !== notice);
}

export function Notices() {
  return (
    <div class="notices" aria-live="polite">
      {notices.value.map((notice) => (
        <div key={notice} class="notice">
          <p>{notice.text}</p>
          {notice.undo && (
            <button
              type="button"
              onClick={() => {
                dismiss(notice);
                notice.undo?.();
              }}
            >
              Undo
            </button>
          )}
          <button type="button" class="quiet icon" aria-label="Dismiss" onClick={() => dismiss(notice)}>
            <X />
          </button>
        </div>
      ))}
      <p key={announcement.value?.key} class="spoken">
        {announcement.value?.text}
      </p>
    </div>
  );
}
