/** One chat in the list, with what can be done to it. A deleted chat leaves its Undo in its place. */

import { batch, signal, useComputed, useSignal } from "@preact/signals";
import { Download, Ellipsis, Pencil, Trash2 } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { replies } from "../conversation/reply.ts";
import { IconButton } from "../ui/buttons.tsx";
import { rescueFocus, useRefocus } from "../ui/focus.ts";
import { deleteChat, deleted, undelete } from "./deletion.ts";
import { active, type Entry, update } from "./library.ts";
import { openChat } from "./navigation.ts";
import type { Excerpt } from "./search.ts";
import { TitleEditor } from "./title-editor.tsx";
import { exportAsMarkdown } from "./transfer.ts";
import { withBranchShown } from "./versions.ts";

export const CLOSES_SIDEBAR = { popovertarget: "sidebar", popovertargetaction: "hide" } as const;

/** The one row that shows its actions. */
const expanded = signal<Entry>();

/** Opening a chat ends the offer to undo. */
export function openFromList(entry: Entry | undefined, messageId?: string): void {
  if (entry && messageId) update(entry, (chat) => withBranchShown(chat, messageId));
  batch(() => {
    deleted.value = new Map();
    expanded.value = undefined;
    openChat(entry, messageId);
  });
}

export function ChatRow({ entry, excerpt }: { entry: Entry; excerpt?: Excerpt }) {
  const title = useComputed(() => entry.chat.value.title).value;
  const isRenaming = useSignal(false);
  const isDeleted = deleted.value.has(entry);
  const isExpanded = expanded.value === entry;

  // A change of view (title, editor or Undo) removes the control that had the focus.
  const { view: row, refocus } = useRefocus("input, button");
  const changeView = (change: () => void) => {
    refocus();
    batch(() => {
      expanded.value = undefined;
      change();
    });
    // A new title may take the row out of the search's results.
    rescueFocus(".search input");
  };

  if (isDeleted) {
    return (
      // Without a key, Undo would turn into the title's button during its own click, and close the drawer.
      <div key="deleted" ref={row} class="deleted-row note">
        <span class="clipped">
          Deleted <bdi>{title}</bdi>
        </span>
        <button
          type="button"
          title={`Bring back “${title}”`}
          onClick={() => changeView(() => undelete(entry))}
        >
          Undo
        </button>
      </div>
    );
  }
  if (isRenaming.value) {
    const close = () => {
      isRenaming.value = false;
    };
    return (
      <div ref={row} class="chat-row">
        <TitleEditor entry={entry} onDone={() => changeView(close)} onLeave={close} />
      </div>
    );
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Escape" || !isExpanded) return;
    // Otherwise Escape would also close the sidebar's popover.
    event.preventDefault();
    changeView(() => {});
  }
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it hears the keys of the buttons inside it
    <div ref={row} class="chat-row" onKeyDown={onKeyDown}>
      <button
        type="button"
        class="quiet chat-title"
        aria-current={entry === active.value}
        {...CLOSES_SIDEBAR}
        onClick={() => openFromList(entry, excerpt?.messageId)}
      >
        <span class="clipped" dir="auto">
          {title}
        </span>
        {excerpt && (
          <span class="excerpt note" dir="auto">
            {excerpt.before}
            <mark>{excerpt.found}</mark>
            {excerpt.after}
          </span>
        )}
      </button>
      {replies.value.some((reply) => reply.entry === entry) && (
        <span class="dot good pulsing" role="img" aria-label="Replying" />
      )}
      <IconButton
        label={`Actions for “${title}”`}
        icon={Ellipsis}
        aria-expanded={isExpanded}
        onClick={() => {
          expanded.value = isExpanded ? undefined : entry;
        }}
      />
      {isExpanded && (
        <Actions
          onRename={() =>
            changeView(() => {
              isRenaming.value = true;
            })
          }
          onExport={() => changeView(() => exportAsMarkdown(entry.chat.value))}
          onDelete={() => changeView(() => deleteChat(entry))}
        />
      )}
    </div>
  );
}

function Actions({ onRename, onExport, onDelete }: Record<"onRename" | "onExport" | "onDelete", () => void>) {
  const actions = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => void actions.current?.scrollIntoView({ block: "nearest" }), []);
  return (
    <div ref={actions} class="chat-actions">
      <button type="button" class="quiet" onClick={onRename}>
        <Pencil />
        Rename
      </button>
      <button type="button" class="quiet" onClick={onExport}>
        <Download />
        Export
      </button>
      <button type="button" class="quiet danger" onClick={onDelete}>
        <Trash2 />
        Delete
      </button>
    </div>
  );
}
