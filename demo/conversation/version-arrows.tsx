/** Steps between the versions of a question or an answer in the open chat. */

import { computed } from "@preact/signals";
import { ChevronLeft, ChevronRight } from "lucide-preact";
import { useMemo } from "preact/hooks";
import type { Message } from "../chats/chat.ts";
import { active, update } from "../chats/library.ts";
import { showing, versionsOf } from "../chats/versions.ts";
import { IconButton } from "../ui/buttons.tsx";
import { announce } from "../ui/notices.tsx";

/** The words of a reply add no message, and so draw no arrows again. */
const messageCount = computed(() => active.value?.chat.value.messages.length);

export function VersionArrows({ message }: { message: Message }) {
  const entry = active.value;
  const versions = useMemo(
    () => (entry ? versionsOf(entry.chat.peek(), message) : []),
    [message.id, messageCount.value],
  );
  if (!entry || versions.length < 2) return null;
  const position = versions.indexOf(message.id);
  const noun = message.role === "user" ? "question" : "answer";

  const arrow = (step: number) => {
    const id = versions[position + step];
    const onClick = () => {
      if (id === undefined) return;
      update(entry, (chat) => showing(chat, id));
      announce(`Version ${position + step + 1} of ${versions.length}`);
    };
    // Not `disabled`, which would drop the focus at either end.
    return { "aria-disabled": id === undefined, "data-repeats": true, onClick };
  };
  return (
    <div class="versions note">
      <IconButton label={`Previous ${noun}`} icon={ChevronLeft} {...arrow(-1)} />
      {position + 1}/{versions.length}
      <IconButton label={`Next ${noun}`} icon={ChevronRight} {...arrow(1)} />
    </div>
  );
}
