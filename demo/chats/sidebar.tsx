/** The saved chats, and their search. On a narrow screen it is a popover, which the browser opens and dismisses. */

import { useSignal } from "@preact/signals";
import { Download, Search, SquarePen, Upload } from "lucide-preact";
import iconUrl from "../icon.svg";
import { isComposing } from "../ui/input.ts";
import { ChatList } from "./chat-list.tsx";
import { CLOSES_SIDEBAR, openFromList } from "./chat-row.tsx";
import { entries } from "./library.ts";
import { prepareSearch } from "./search.ts";
import { exportAll, pickImport } from "./transfer.ts";

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };

export function Sidebar() {
  const query = useSignal("");
  return (
    <nav id="sidebar" popover="auto" aria-label="Chats" onKeyDown={moveFocus}>
      <p class="wordmark">
        <img src={iconUrl} alt="" width="20" height="20" />
        shaderlm
      </p>
      <button type="button" class="new-chat" {...CLOSES_SIDEBAR} onClick={() => openFromList(undefined)}>
        <SquarePen />
        New chat
      </button>
      <label class="search">
        <Search />
        <input
          type="search"
          aria-label="Search chats"
          placeholder="Search chats"
          dir="auto"
          value={query.value}
          onFocus={() => prepareSearch(entries.value.map(({ chat }) => chat.value))}
          onInput={(event) => {
            query.value = event.currentTarget.value;
          }}
        />
      </label>
      <ChatList query={query.value} />
      <footer>
        {/* The drawer would hide the notice of what was imported. */}
        <button type="button" class="quiet" {...CLOSES_SIDEBAR} onClick={pickImport}>
          <Upload />
          Import
        </button>
        <button type="button" class="quiet" onClick={exportAll}>
          <Download />
          Export all
        </button>
      </footer>
      {/* A tap on the popover's own backdrop would also press what lies under it. */}
      <button type="button" class="scrim" aria-label="Close the list" {...CLOSES_SIDEBAR} />
    </nav>
  );
}

/** The arrow keys go from the search field through the chats. */
function moveFocus(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  const step = STEPS[event.key];
  if (!step || isComposing(event)) return;
  const stops = [
    ...event.currentTarget.querySelectorAll<HTMLElement>(".search input, .chat-title, .deleted-row button"),
  ];
  const position = stops.findIndex((stop) => stop.parentElement?.contains(document.activeElement));
  if (position < 0) return;
  event.preventDefault();
  stops[position + step]?.focus();
}
