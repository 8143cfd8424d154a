/** Chats as files: all of them as JSON, which can be read back, or one as Markdown. */

import { notify } from "../ui/notices.tsx";
import { count, messageOf } from "../wording.ts";
import { type Chat, isChat, isSameRecord } from "./chat.ts";
import { add, entries, save, unreadable } from "./library.ts";

const FORMAT = "shaderlm-chats";

export function exportAll(): void {
  const chats = [...entries.value.map(({ chat }) => chat.value), ...unreadable.value];
  download(`${FORMAT}.json`, JSON.stringify({ format: FORMAT, chats }, null, 2));
}

export function exportAsMarkdown({ title, turns }: Chat): void {
  const sections = turns.flatMap(({ question, model, reasoning, answer }) => [
    "## You",
    question,
    `## ${model}`,
    ...(reasoning ? [reasoning.trim().replace(/^/gm, "> ")] : []),
    answer,
  ]);
  download(`${title}.md`, `${[`# ${title}`, ...sections].join("\n\n")}\n`);
}

/** Only ever adds: a chat that differs from the one with its id is kept beside it. */
export async function importChats(file: File): Promise<void> {
  try {
    const { format, chats }: Record<string, unknown> = Object(JSON.parse(await file.text()));
    if (format !== FORMAT || !Array.isArray(chats)) throw new Error("It is not an export of this page.");
    const readable = chats.filter(isChat);
    const isHeld = ({ title, turns }: Chat) =>
      entries.value.some(({ chat }) => chat.value.title === title && isSameRecord(chat.value.turns, turns));
    const fresh = readable.filter((chat) => !isHeld(chat));
    for (const chat of fresh) add({ ...chat, id: crypto.randomUUID() });
    await save();
    const skipped = chats.length - readable.length;
    const remark = skipped ? ` Skipped ${count(skipped, "chat")}, damaged or from a newer version.` : "";
    notify(`Imported ${count(fresh.length, "new chat")}.${remark}`);
  } catch (error) {
    notify(`${file.name} could not be imported. ${messageOf(error)}`);
  }
}

function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
