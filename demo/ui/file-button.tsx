/** The browser's file picker, and a button that opens it. */

import type { ButtonHTMLAttributes } from "preact";

interface Picking {
  picks: { accept: string; multiple?: boolean; capture?: string } | { webkitdirectory: true };
  onPick(files: File[]): void;
}

let lastInput: HTMLInputElement | undefined;

export function pickFiles({ picks, onPick }: Picking): void {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  // Attributes, since not every browser has a property for each.
  for (const [name, value] of Object.entries(picks)) if (value) input.setAttribute(name, `${value}`);
  // The input joins the page: an iPhone may garbage-collect a detached one, and its photo, while the camera is open.
  lastInput?.remove();
  lastInput = document.body.appendChild(input);
  input.onchange = () => input.files?.length && onPick([...input.files]);
  input.click();
}

export function FileButton({
  picks,
  onPick,
  ...attributes
}: ButtonHTMLAttributes<HTMLButtonElement> & Picking) {
  return <button type="button" onClick={() => pickFiles({ picks, onPick })} {...attributes} />;
}
