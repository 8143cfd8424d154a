/** A sheet over the page's right edge. The browser's dialog traps the focus and hands it back. */

import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./buttons.tsx";

export const openPanel = signal<"settings" | "benchmark">();

interface Props {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}

export function Panel({ title, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="panel" aria-label={title} closedby="any" onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <IconButton label="Close" icon={X} onClick={() => dialog.current?.close()} />
      </header>
      {children}
    </dialog>
  );
}
