/** Adds pictures to a draft, or says why not. */

import { signal } from "@preact/signals";
import { type DraftPlace, draftPictures, isSamePlace, setDraftPictures } from "../chats/drafts.ts";
import { isPickerOpen, titleOf } from "../loading/choice.ts";
import { canSee, loaded } from "../loading/loaded.ts";
import { announce, notify } from "../ui/notices.tsx";
import { count } from "../wording.ts";
import { fitsInRequest, isDecodable, MAX_PICTURES, readPicture } from "./picture.ts";
import { findPicture, holdPictures, storePictures, whileStoring } from "./store.ts";

const MAX_REFUSALS_SHOWN = 3;

/** The batches of files that are still being read. */
const pending = signal<{ place: DraftPlace }[]>([]);
let lastBatch = Promise.resolve();

/** Whether files are still being read for this draft. It must not be sent meanwhile, or it would lack them. */
export const isAttaching = (place: DraftPlace) =>
  pending.value.some((batch) => isSamePlace(batch.place, place));

export function attach(place: DraftPlace, files: File[]): void {
  if (!canSee.value) {
    offerAnotherModel();
    return;
  }
  const batch = { place };
  pending.value = [...pending.value, batch];
  // In order, and one picture at a time: a decoded photo may take 250 MB.
  lastBatch = lastBatch
    .then(() => attachAll(place, files))
    .finally(() => {
      pending.value = pending.value.filter((other) => other !== batch);
    });
}

export function onPaste(place: DraftPlace, event: ClipboardEvent): void {
  const { files = [], types = [] } = event.clipboardData ?? {};
  // Word and Excel put a picture of the copied text beside it.
  if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach(place, [...files]);
}

function offerAnotherModel(): void {
  const model = loaded.value;
  const cause = model ? `${titleOf(model.choice)} cannot see pictures.` : "No model is loaded.";
  notify(`Nothing was attached. ${cause} In the list of models, those that can see are marked “Pictures”.`, {
    label: "Choose a model",
    run() {
      isPickerOpen.value = true;
    },
  });
}

async function attachAll(place: DraftPlace, files: File[]): Promise<void> {
  const notices: string[] = [];
  let areStored = true;
  for (const file of files) {
    const outcome = await attachOne(place, file);
    if (typeof outcome === "string") notices.push(`${file.name} ${outcome}`);
    else areStored &&= outcome.isStored;
  }
  const untold = notices.splice(MAX_REFUSALS_SHOWN).length;
  if (untold > 0) notices.push(`${count(untold, "more file")} could not be attached.`);
  if (!areStored) notices.push("The browser did not store what you attached, so a reload would lose it.");
  if (notices.length > 0) notify(notices.join(" "));
  else announce(`Attached ${count(files.length, "picture")}.`);
}

/** Returns the reason if the file is refused, worded to follow its name. */
async function attachOne(place: DraftPlace, file: File): Promise<string | { isStored: boolean }> {
  if (draftPictures(place).length >= MAX_PICTURES)
    return `is one too many: a message takes ${MAX_PICTURES} pictures.`;
  const picture = await readPicture(file);
  if (typeof picture === "string") return picture;
  const { id, blob } = picture;
  const others = draftPictures(place).filter((other) => other.id !== id);
  if (!fitsInRequest([blob, ...(await Promise.all(others.map((other) => findPicture(other.id))))]))
    return "is too much: a message takes 512 MiB of pictures.";
  if (!(await isDecodable(picture))) return "is damaged, or this browser cannot open it.";
  holdPictures([picture]);
  let isStored = true;
  await whileStoring([id], async () => {
    // The chat's save tries again.
    await storePictures([id]).catch(() => {
      isStored = false;
    });
    const attached = draftPictures(place);
    if (attached.some((other) => other.id === id)) return;
    setDraftPictures(place, [...attached, { id, name: file.name, mediaType: blob.type }]);
  });
  return { isStored };
}
