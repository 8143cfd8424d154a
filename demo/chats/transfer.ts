/** Chats as files: all of them as JSON, which can be read back, or one as Markdown. */

import { pickFiles } from "../ui/file-button.tsx";
import { notify } from "../ui/notices.tsx";
import { count, formatBytes } from "../wording.ts";
import { asMarkdown } from "./as-markdown.ts";
import type { Chat } from "./chat.ts";
import { addStored, describeFault, entries, unreadable } from "./library.ts";
import { readChat } from "./read-chat.ts";

const FORMAT = "shaderlm-chats";
/** About the longest string that a browser can make, and so the largest export. */
const MAX_IMPORT_BYTES = 500e6;
const REMEDY = "Choose a file that “Export all” wrote.";

export function exportAll(): void {
  const chats = entries.value.map(({ chat }) => chat.value).sort((a, b) => b.updatedAt - a.updatedAt);
  download(
    `${FORMAT}.json`,
    JSON.stringify({ format: FORMAT, chats: [...chats, ...unreadable.value] }, null, 2),
  );
}

export function exportAsMarkdown(chat: Chat): void {
  download(`${chat.title}.md`, asMarkdown(chat));
}

export function pickImport(): void {
  pickFiles({ picks: { accept: ".json" }, onPick: ([file]) => file && importChats(file) });
}

/** Only ever adds: a chat that differs from the one with its id is kept beside it. */
async function importChats(file: File): Promise<void> {
  const records = await recordsIn(file);
  if (typeof records === "string") {
    notify(`${file.name} was not imported. ${records} ${REMEDY}`, {
      label: "Choose a file",
      run: pickImport,
    });
    return;
  }
  const readable = records.flatMap((record) => readChat(record) ?? []);
  const contentOf = ({ title, messages }: Chat) => JSON.stringify([title, messages]);
  const held = new Set(entries.value.map(({ chat }) => contentOf(chat.value)));
  const fresh = readable.filter((chat) => !held.has(contentOf(chat)));
  try {
    await addStored(fresh.map((chat) => ({ ...chat, id: crypto.randomUUID() })));
  } catch (error) {
    notify(`${file.name} was not imported. ${describeFault(error)}`);
    return;
  }
  const skipped = records.length - readable.length;
  const remark = skipped ? ` Skipped ${count(skipped, "chat")}, damaged or from a newer version.` : "";
  notify(`Imported ${count(fresh.length, "new chat")}.${remark}`);
}

/** A string says why the file has none. */
async function recordsIn(file: File): Promise<unknown[] | string> {
  if (file.size > MAX_IMPORT_BYTES) return `It is over ${formatBytes(MAX_IMPORT_BYTES)}.`;
  try {
    const { format, chats }: Record<string, unknown> = Object(JSON.parse(await file.text()));
    return format === FORMAT && Array.isArray(chats) ? chats : "It is not an export of this page.";
  } catch {
    return "It is damaged, cut short or not an export of this page.";
  }
}

function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
