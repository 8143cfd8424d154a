/** Takes files that are dropped anywhere on the page while a chat shows. The browser would leave the page for them. */

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { activeId } from "../chats/navigation.ts";
import { attach } from "./attach.ts";

const EVENTS = ["dragover", "dragleave", "drop"] as const;

/** Returns whether files are being dragged over the page. */
export function usePictureDrop(): boolean {
  const isDropping = useSignal(false);
  useEffect(() => {
    function onDrag(event: DragEvent) {
      const { dataTransfer, target, type } = event;
      if (!dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      isDropping.value = type === "dragover";
      if (type !== "drop") return;
      const editor = target instanceof Element ? target.closest<HTMLElement>(".editor") : null;
      attach({ chatId: activeId.value, questionId: editor?.dataset.question }, [...dataTransfer.files]);
    }
    const mounted = new AbortController();
    for (const type of EVENTS) addEventListener(type, onDrag, mounted);
    return () => mounted.abort();
  }, []);
  return isDropping.value;
}
