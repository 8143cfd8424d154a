/** Chats as files: all of them as JSON, which can be read back, or one as Markdown. */

import { freePictures } from "../pictures/cleanup.ts";
import { type Picture, readPicture } from "../pictures/picture.ts";
import { findPicture, holdPictures, storePictures, whileStoring } from "../pictures/store.ts";
import { pickFiles } from "../ui/file-button.tsx";
import { notify } from "../ui/notices.tsx";
import { count } from "../wording.ts";
import { asMarkdown } from "./as-markdown.ts";
import { type Chat, pictureIdsIn, pictureIdsInAny } from "./chat.ts";
import { FORMAT, readExport, writeExport } from "./export-file.ts";
import { addStored, describeFault, entries, unreadable } from "./library.ts";
import { readChat } from "./read-chat.ts";

const REMEDY = "Choose a file that “Export all” wrote.";

export async function exportAll(): Promise<void> {
  const chats = entries.value.map(({ chat }) => chat.value).sort((a, b) => b.updatedAt - a.updatedAt);
  const pictureIds = new Set([...chats.flatMap(pictureIdsIn), ...unreadable.value.flatMap(pictureIdsInAny)]);
  download(`${FORMAT}.json`, await writeExport([...chats, ...unreadable.value], [...pictureIds]));
}

export async function exportAsMarkdown(chat: Chat): Promise<void> {
  download(`${chat.title}.md`, await asMarkdown(chat));
}

export function pickImport(): void {
  pickFiles({ picks: { accept: ".json" }, onPick: ([file]) => file && importChats(file) });
}

/** Never overwrites: a chat that differs from the stored one with its id is kept beside it. */
async function importChats(file: File): Promise<void> {
  const exported = await readExport(file);
  if (typeof exported === "string") {
    notify(`${file.name} was not imported. ${exported} ${REMEDY}`, {
      label: "Choose a file",
      run: pickImport,
    });
    return;
  }
  const { records } = exported;
  const readable = records.flatMap((record) => readChat(record) ?? []);
  const contentOf = ({ title, messages }: Chat) => JSON.stringify([title, messages]);
  const held = new Set(entries.value.map(({ chat }) => contentOf(chat.value)));
  const fresh = readable.filter((chat) => !held.has(contentOf(chat)));
  // A chat that is here already may lack its pictures.
  const pictureIds = [...new Set(readable.flatMap(pictureIdsIn))];
  holdPictures(await picturesAmong(exported.pictures, pictureIds));
  try {
    await whileStoring(pictureIds, async () => {
      await storePictures(pictureIds);
      await addStored(fresh.map((chat) => ({ ...chat, id: crypto.randomUUID() })));
    });
  } catch (error) {
    await freePictures();
    notify(`${file.name} was not imported. ${describeFault(error)}`);
    return;
  }
  const skipped = records.length - readable.length;
  const missing = (await Promise.all(pictureIds.map(findPicture))).filter((blob) => !blob).length;
  const remarks = [
    `Imported ${count(fresh.length, "new chat")}.`,
    skipped && `Skipped ${count(skipped, "chat")}, damaged or from a newer version.`,
    missing && `The file lacks ${count(missing, "picture")}.`,
  ];
  notify(remarks.filter(Boolean).join(" "));
}

/** Ids are computed from the bytes, so an import cannot replace a picture or store other data under its id. */
async function picturesAmong(blobs: Blob[], wantedIds: string[]): Promise<Picture[]> {
  const pictures: Picture[] = [];
  for (const blob of blobs) {
    const picture = await readPicture(blob);
    if (typeof picture !== "string" && wantedIds.includes(picture.id)) pictures.push(picture);
  }
  return pictures;
}

function download(name: string, contents: Blob): void {
  const href = URL.createObjectURL(contents);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
