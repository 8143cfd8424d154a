/** The list of saved chats. On a narrow screen it is a popover, which the browser opens and dismisses. */

import { Download, SquarePen, Trash2, Upload } from "lucide-preact";
import { stopReply } from "../conversation/reply.ts";
import iconUrl from "../icon.svg";
import { isPickerOpen } from "../loading/choice.ts";
import { IconButton } from "../ui/buttons.tsx";
import { FileButton } from "../ui/file-button.tsx";
import { notify } from "../ui/notices.tsx";
import { count } from "../wording.ts";
import { active, add, type Entry, entries, remove, save, unreadable } from "./library.ts";
import { exportAll, exportAsMarkdown, importChats } from "./transfer.ts";

const CLOSES_SIDEBAR = { popovertarget: "sidebar", popovertargetaction: "hide" } as const;

export function Sidebar() {
  return (
    <nav id="sidebar" popover="auto" aria-label="Chats">
      <p class="wordmark">
        <img src={iconUrl} alt="" width="20" height="20" />
        shaderlm
      </p>
      <button type="button" class="new-chat" {...CLOSES_SIDEBAR} onClick={() => open(undefined)}>
        <SquarePen />
        New chat
      </button>
      <ul>
        {entries.value.map((entry) => (
          <ChatRow key={entry} entry={entry} isActive={entry === active.value} />
        ))}
        {entries.value.length === 0 && <li class="note">Your chats are kept here, on this device.</li>}
        {unreadable.value.length > 0 && (
          <li class="note">
            {count(unreadable.value.length, "chat")} cannot be shown: damaged, or from a newer version.
            Nothing was removed, and an export holds it all.
          </li>
        )}
      </ul>
      <footer>
        <FileButton class="quiet" picks={{ accept: ".json" }} onPick={([file]) => file && importChats(file)}>
          <Upload />
          Import
        </FileButton>
        <button type="button" class="quiet" onClick={exportAll}>
          <Download />
          Export all
        </button>
      </footer>
    </nav>
  );
}

function ChatRow({ entry, isActive }: { entry: Entry; isActive: boolean }) {
  // A title never changes, so the row need not hear of each word of a reply.
  const { title } = entry.chat.peek();
  return (
    <li class="chat-row">
      <button
        type="button"
        class="quiet"
        aria-current={isActive}
        {...CLOSES_SIDEBAR}
        onClick={() => open(entry)}
      >
        <span class="clipped">{title}</span>
      </button>
      <IconButton
        label={`Export “${title}”`}
        icon={Download}
        onClick={() => exportAsMarkdown(entry.chat.value)}
      />
      <IconButton label={`Delete “${title}”`} icon={Trash2} onClick={() => deleteChat(entry)} />
    </li>
  );
}

function open(entry: Entry | undefined): void {
  active.value = entry;
  isPickerOpen.value = false;
}

function deleteChat(entry: Entry): void {
  if (entry.isReplying) stopReply();
  remove(entry);
  notify(`Deleted “${entry.chat.value.title}”.`, () => {
    open(add(entry.chat.value));
    save();
  });
}
