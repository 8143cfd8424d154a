/** A button that opens the browser's file picker. */

import type { ButtonHTMLAttributes } from "preact";

type Props = ButtonHTMLAttributes<HTMLButtonElement> & {
  picks: { accept: string } | { webkitdirectory: true };
  onPick(files: File[]): void;
};

export function FileButton({ picks, onPick, ...attributes }: Props) {
  function open() {
    const input = Object.assign(document.createElement("input"), { type: "file" }, picks);
    input.onchange = () => input.files?.length && onPick([...input.files]);
    input.click();
  }
  return <button type="button" onClick={open} {...attributes} />;
}
