/**
 * Remembers the last model, and whether its tab ended in good order. A model that is too large kills the
 * tab, and a page that loaded it again by itself would crash for ever.
 */

import { remembered } from "../remembered.ts";
import type { Choice } from "./choice.ts";

const NONE = { name: "", revision: "", hubUrl: "", isOpen: false };
const LOCK = "shaderlm-model";

const last = remembered("shaderlm-last-model", NONE);
let release: (() => void) | undefined;

/** Call before the load: from then on, a tab that ends without `pagehide` has crashed. */
export function markOpen({ name, files, revision = "", hubUrl = "" }: Choice): void {
  // A page cannot read picked files again by itself.
  if (files) {
    forget();
    return;
  }
  release?.();
  const mark = (isOpen: boolean) => () => {
    last.value = { name, revision, hubUrl, isOpen };
  };
  mark(true)();
  const held = new AbortController();
  release = () => held.abort();
  addEventListener("pagehide", mark(false), held);
  addEventListener("pageshow", mark(true), held);
  // Another tab that closes must not hide a later crash of this one.
  addEventListener("storage", () => last.value.isOpen || mark(true)(), held);
  // The browser frees this lock when the tab dies, which tells a crash from a tab that is still open.
  const released = new Promise((resolve) => held.signal.addEventListener("abort", resolve));
  navigator.locks.request(LOCK, { mode: "shared" }, () => released);
}

export function forget(): void {
  release?.();
  last.value = { ...NONE };
}

export async function recall(): Promise<{ choice: Choice; tab: "closed" | "open" | "crashed" } | undefined> {
  const { name, revision, hubUrl, isOpen } = last.value;
  if (!name) return undefined;
  const choice = { name, revision: revision || undefined, hubUrl: hubUrl || undefined };
  if (!isOpen) return { choice, tab: "closed" };
  const { held = [] } = await navigator.locks.query();
  return { choice, tab: held.some((lock) => lock.name === LOCK) ? "open" : "crashed" };
}
