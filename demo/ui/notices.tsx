/** Toasts (`notify`), and announcements that only a screen reader speaks (`announce`). */

import { signal } from "@preact/signals";
import { X } from "lucide-preact";

interface Notice {
  text: string;
  action?: { label: string; run(): void };
}

const SHOWN_MS = 12_000;
const notices = signal<Notice[]>([]);
const announcement = signal<{ text: string; key: number }>();

/** A notice with an action stays until it is answered: its tab may be hidden. */
export function notify(text: string, action?: Notice["action"]): void {
  const notice = { text, action };
  notices.value = [...notices.value, notice];
  if (!action) setTimeout(() => dismiss(notice), SHOWN_MS);
}

export function announce(text: string): void {
  // A new key makes a new element, so the same words are spoken again.
  announcement.value = { text, key: performance.now() };
}

function dismiss(notice: Notice): void {
  notices.value = notices.value.filter((other) => other !== notice);
}

/** Dismisses a notice from one of its buttons, and moves the focus off that button first. */
function answer(notice: Notice, { currentTarget }: { currentTarget: HTMLElement }): void {
  currentTarget.closest("main")?.focus();
  dismiss(notice);
}

export function Notices() {
  return (
    <div class="notices" aria-live="polite">
      {notices.value.map((notice) => (
        <div key={notice} class="notice">
          <p>{notice.text}</p>
          {notice.action && (
            <button
              type="button"
              onClick={(event) => {
                answer(notice, event);
                notice.action?.run();
              }}
            >
              {notice.action.label}
            </button>
          )}
          <button
            type="button"
            class="quiet icon"
            aria-label="Dismiss"
            onClick={(event) => answer(notice, event)}
          >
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
