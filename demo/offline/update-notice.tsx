/** Says that a new version is ready, and offers a reload once that would cut nothing short. */

import { useSignal, useSignalEffect } from "@preact/signals";
import { X } from "lucide-preact";
import { replies } from "../conversation/reply.ts";
import { loading } from "../loading/session.ts";
import { IconButton } from "../ui/buttons.tsx";
import { announce } from "../ui/notices.tsx";
import { newVersion } from "./registration.ts";

const READY = "A new version is ready.";

/** Unsaved chats need no check here: chats/library.ts warns of them before any reload. */
export function UpdateNotice() {
  const dismissedVersion = useSignal<string>();
  useSignalEffect(() => {
    if (newVersion.value) announce(READY);
  });
  if (!newVersion.value || newVersion.value === dismissedVersion.value) return null;

  const awaited = loading.value ? "the model to load" : replies.value.length > 0 && "replies to end";
  const dismiss = () => {
    dismissedVersion.value = newVersion.value;
  };
  return (
    <section class="update-notice column" aria-label="Update">
      <p>
        {READY} {awaited && <span class="note">Wait for {awaited}.</span>}
      </p>
      {/* Not `disabled`, which would drop the keyboard's focus when a reply starts. */}
      <button type="button" aria-disabled={!!awaited} onClick={() => awaited || location.reload()}>
        Reload
      </button>
      <IconButton label="Not now" icon={X} onClick={dismiss} />
    </section>
  );
}
