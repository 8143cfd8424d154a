/** The buttons that pick or take a picture. Only a model that can see gets them. */

import { Camera, ImagePlus } from "lucide-preact";
import type { DraftPlace } from "../chats/drafts.ts";
import { canSee } from "../loading/loaded.ts";
import { IconButton } from "../ui/buttons.tsx";
import { pickFiles } from "../ui/file-button.tsx";
import { isTouch } from "../ui/input.ts";
import { attach } from "./attach.ts";
import { MEDIA_TYPES } from "./picture.ts";

/** Given a list without HEIC, an iPhone hands over its photos as JPEG. */
const STORED = { accept: MEDIA_TYPES.join(), multiple: true };
const CAMERA = { accept: "image/*", capture: "environment" };

export function AttachButtons({ place }: { place: DraftPlace }) {
  if (!canSee.value) return null;
  const onPick = (files: File[]) => attach(place, files);
  return (
    <>
      <IconButton
        label="Attach pictures"
        icon={ImagePlus}
        onClick={() => pickFiles({ picks: STORED, onPick })}
      />
      {isTouch() && (
        <IconButton label="Take a photo" icon={Camera} onClick={() => pickFiles({ picks: CAMERA, onPick })} />
      )}
    </>
  );
}
