/** The pictures of a question or a draft, as thumbnails that open larger. */

import { useSignal } from "@preact/signals";
import { ImageOff, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Attachment } from "../chats/chat.ts";
import { type DraftPlace, setDraftPictures } from "../chats/drafts.ts";
import { IconButton } from "../ui/buttons.tsx";
import { isTouch } from "../ui/input.ts";
import { isAttaching } from "./attach.ts";
import { arrivals, findPicture } from "./store.ts";

export function Pictures({ pictures }: { pictures: Attachment[] }) {
  if (pictures.length === 0) return null;
  return (
    <ul class="pictures" aria-label="Pictures">
      {pictures.map((picture) => (
        <li key={picture.id}>
          <Thumbnail {...picture} />
        </li>
      ))}
    </ul>
  );
}

export function DraftPictures({ place, pictures }: { place: DraftPlace; pictures: Attachment[] }) {
  const isReading = isAttaching(place);
  const list = useRef<HTMLUListElement>(null);
  // The row scrolls sideways, and would hide a picture that has just been attached.
  useLayoutEffect(() => void list.current?.scrollTo({ left: list.current.scrollWidth }), [isReading]);
  if (pictures.length === 0 && !isReading) return null;
  function remove(picture: Attachment, { form }: HTMLButtonElement) {
    // The button goes, and would take the focus along.
    if (!isTouch()) form?.querySelector("textarea")?.focus();
    setDraftPictures(
      place,
      pictures.filter((other) => other !== picture),
    );
  }
  return (
    <ul ref={list} class="pictures" aria-label="Attached pictures">
      {pictures.map((picture) => (
        <li key={picture.id}>
          <Thumbnail {...picture} />
          <IconButton
            class="icon remove"
            label={`Remove ${picture.name}`}
            icon={X}
            onClick={(event) => remove(picture, event.currentTarget)}
          />
        </li>
      ))}
      {isReading && (
        <li class="thumbnail">
          <span class="dot good pulsing" role="img" aria-label="Attaching" />
        </li>
      )}
    </ul>
  );
}

function Thumbnail({ id, name }: Attachment) {
  const url = usePictureUrl(id);
  const isOpen = useSignal(false);
  if (url === undefined) return <span class="thumbnail" />;
  if (url === null) {
    return (
      <span class="thumbnail missing note" title={`${name} is not on this device`}>
        <ImageOff />
        <span class="clipped">{name}</span>
        <span class="reason"> is not on this device</span>
      </span>
    );
  }
  const setOpen = (value: boolean) => () => {
    isOpen.value = value;
  };
  return (
    <>
      <button type="button" class="thumbnail" title={name} aria-haspopup="dialog" onClick={setOpen(true)}>
        <img src={url} alt={name} loading="lazy" decoding="async" draggable={false} />
      </button>
      {isOpen.value && <Viewer url={url} name={name} onClose={setOpen(false)} />}
    </>
  );
}

function Viewer({ url, name, onClose }: { url: string; name: string; onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="viewer" aria-label={name} closedby="any" onClose={onClose}>
      <div>
        <bdi class="clipped">{name}</bdi>
        <IconButton label="Close" icon={X} onClick={() => dialog.current?.close()} />
      </div>
      <img src={url} alt="Enlarged" draggable={false} />
    </dialog>
  );
}

/** Undefined while the store is read, and null if the picture is not on this device. */
function usePictureUrl(id: string): string | null | undefined {
  const found = useSignal<Blob | null>();
  const url = useSignal<string>();
  useEffect(() => {
    if (found.value) return;
    findPicture(id).then((blob) => {
      found.value = blob ?? null;
    });
  }, [arrivals.value]);
  useLayoutEffect(() => {
    if (!found.value) return undefined;
    const made = URL.createObjectURL(found.value);
    url.value = made;
    return () => URL.revokeObjectURL(made);
  }, [found.value]);
  return found.value === null ? null : url.value;
}
