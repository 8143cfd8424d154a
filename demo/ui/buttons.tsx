/** The buttons that many parts of the page share. */

import { useSignal } from "@preact/signals";
import { Check, Copy, type LucideIcon } from "lucide-preact";
import type { ButtonHTMLAttributes } from "preact";
import { messageOf } from "../wording.ts";
import { announce, notify } from "./notices.tsx";

const COPIED_MS = 1500;

type IconButtonProps = ButtonHTMLAttributes<HTMLButtonElement> & { label: string; icon: LucideIcon };

export function IconButton({ label, icon: Icon, ...attributes }: IconButtonProps) {
  return (
    <button type="button" class="quiet icon" aria-label={label} title={label} {...attributes}>
      <Icon />
    </button>
  );
}

export function CopyButton({ label, text, isWide }: { label: string; text: string; isWide?: boolean }) {
  const isCopied = useSignal(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
    } catch (error) {
      notify(`Nothing was copied: ${messageOf(error)}`);
      return;
    }
    announce("Copied");
    isCopied.value = true;
    setTimeout(() => {
      isCopied.value = false;
    }, COPIED_MS);
  }
  const Icon = isCopied.value ? Check : Copy;
  if (!isWide) return <IconButton label={label} icon={Icon} onClick={copy} />;
  return (
    <button type="button" onClick={copy}>
      <Icon />
      {label}
    </button>
  );
}
