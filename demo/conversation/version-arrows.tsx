/** Steps between the versions of a question or an answer in the open chat. */

import { ChevronLeft, ChevronRight } from "lucide-preact";
import type { Message } from "../chats/chat.ts";
import { active, update } from "../chats/library.ts";
import { withBranchShown } from "../chats/versions.ts";
import { IconButton } from "../ui/buttons.tsx";
import { announce } from "../ui/notices.tsx";

export function VersionArrows({ message, versions }: { message: Message; versions: string[] }) {
  const entry = active.value;
  if (!entry) return null;
  const position = versions.indexOf(message.id);
  const noun = message.role === "user" ? "question" : "answer";

  const arrow = (step: number) => {
    const id = versions[position + step];
    const onClick = () => {
      if (id === undefined) return;
      update(entry, (chat) => withBranchShown(chat, id));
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
