/** The saved chats that match a search, newest first, under their dates. */

import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { count } from "../wording.ts";
import { ChatRow } from "./chat-row.tsx";
import { dateGroupOf } from "./date-group.ts";
import { deleted } from "./deletion.ts";
import { entries, unreadable } from "./library.ts";
import { excerptOf, matches, wordsOf } from "./search.ts";

/** Drawing a thousand rows would take far longer than searching them. */
const PAGE_ROWS = 50;

export function ChatList({ query }: { query: string }) {
  const list = useRef<HTMLDivElement>(null);
  const limit = useSignal(PAGE_ROWS);
  const now = useToday();
  useLayoutEffect(() => {
    limit.value = PAGE_ROWS;
    list.current?.scrollTo(0, 0);
  }, [query]);

  const words = wordsOf(query);
  const found = [...entries.value, ...deleted.value.keys()]
    .map((entry) => ({ entry, chat: entry.chat.peek() }))
    .filter(({ chat }) => matches(chat, words))
    .sort((a, b) => b.chat.updatedAt - a.chat.updatedAt);
  const rows = found.slice(0, limit.value).map(({ entry, chat }) => ({
    entry,
    excerpt: excerptOf(chat, words),
    group: dateGroupOf(chat.updatedAt, now),
  }));

  // Moving the focus scrolls too, so the keyboard reaches every chat.
  function onScroll({ currentTarget }: { currentTarget: HTMLElement }) {
    const { scrollTop, scrollHeight, clientHeight } = currentTarget;
    if (scrollTop + 2 * clientHeight > scrollHeight && rows.length < found.length) limit.value += PAGE_ROWS;
  }
  // On a tall screen all the rows may fit, so no scroll event would ask for more.
  useEffect(() => {
    if (list.current && rows.length < found.length) onScroll({ currentTarget: list.current });
  }, [rows.length]);

  return (
    <div ref={list} class="chat-list" onScroll={onScroll}>
      <p class="note" role="status">
        {words.length > 0 && (found.length > 0 ? `${count(found.length, "chat")} found` : "No chat found")}
      </p>
      {/* Flat, so that a row keeps its focus and its state when it moves under another date. */}
      {rows.flatMap(({ entry, excerpt, group }, index) => [
        group !== rows[index - 1]?.group && <h2 key={group}>{group}</h2>,
        <ChatRow key={entry} entry={entry} excerpt={excerpt} />,
      ])}
      {words.length === 0 && rows.length === 0 && (
        <p class="note">Your chats are kept here, on this device.</p>
      )}
      {unreadable.value.length > 0 && (
        <p class="note">
          {count(unreadable.value.length, "chat")} cannot be shown: damaged, or from a newer version. Nothing
          was removed, and an export holds it all.
        </p>
      )}
    </div>
  );
}

/** Today's date, which changes at midnight: an installed app may stay open for weeks. */
function useToday(): Date {
  const now = useSignal(new Date());
  useEffect(() => {
    const timer = setInterval(() => {
      if (new Date().toDateString() !== now.value.toDateString()) now.value = new Date();
    }, 10_000);
    return () => clearInterval(timer);
  }, []);
  return now.value;
}
