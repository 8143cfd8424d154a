/**
 * Remembers the last model that loaded, and whether its tab ended in good order. A model that is too large kills
 * the tab, and a page that loaded it again by itself would crash for ever.
 */

import { holdLock } from "../locks.ts";
import { remembered } from "../remembered.ts";
import { bareAddress } from "./address.ts";
import { type Choice, titleOf } from "./choice.ts";

/**
 * `held` is the title of the model in memory. While the next one loads, that is not the one that is remembered.
 * `isTentative` marks a model that began to load, and never finished.
 */
const NONE = { name: "", revision: "", hubUrl: "", tag: "", isTentative: false, isOpen: false, held: "" };
const LOCK = "shaderlm-model";

type Place = Pick<typeof NONE, "name" | "revision" | "hubUrl" | "tag">;

const last = remembered("shaderlm-last-model", NONE);
let release: (() => void) | undefined;

// An earlier release stored addresses whole.
const bare = { ...last.value, ...placeOf(last.value) };
if (JSON.stringify(bare) !== JSON.stringify(last.value)) last.value = bare;

/** Call before the load. Until a model has loaded, the latest is remembered, so that a cut download can be resumed. */
export function markLoading(choice: Choice): void {
  const isTentative = !last.value.name || last.value.isTentative;
  markOpen(placeOf(isTentative ? choice : last.value), { held: titleOf(choice), isTentative });
}

export function markLoaded(choice: Choice): void {
  markOpen(placeOf(choice), { held: titleOf(choice), isTentative: false });
}

/** Call when a load has failed, and the tab holds no model. */
export function markEmpty(): void {
  release?.();
  last.value = { ...last.value, isOpen: false };
}

interface Recalled {
  choice: Choice;
  tab: "closed" | "open" | "crashed";
  /** The title of the model that the tab had in memory. */
  held: string;
}

export async function recall(): Promise<Recalled | undefined> {
  const { name, revision, hubUrl, tag, isOpen } = last.value;
  if (!name) return undefined;
  const choice = {
    name,
    revision: revision || undefined,
    hubUrl: hubUrl || undefined,
    tag: tag || undefined,
  };
  const found = { choice, held: last.value.held || titleOf(choice) };
  if (!isOpen) return { ...found, tab: "closed" };
  const locks = await navigator.locks.query();
  return { ...found, tab: locks.held?.some((lock) => lock.name === LOCK) ? "open" : "crashed" };
}

/** Picked files are remembered as no model, since a page cannot read them again by itself. */
function placeOf({ name, files, revision = "", hubUrl = "", tag = "" }: Choice): Place {
  return { name: files ? "" : bareAddress(name), revision, hubUrl: bareAddress(hubUrl), tag };
}

/** From now on, a tab that ends without `pagehide` has crashed. */
function markOpen(place: Place, state: Pick<typeof NONE, "held" | "isTentative">): void {
  release?.();
  const mark = (isOpen: boolean) => () => {
    last.value = { ...place, ...state, isOpen };
  };
  mark(true)();
  const open = new AbortController();
  release = () => open.abort();
  addEventListener("pagehide", mark(false), open);
  addEventListener("pageshow", mark(true), open);
  // Another tab that closes must not hide a later crash of this one.
  addEventListener("storage", () => last.value.isOpen || mark(true)(), open);
  // The lock tells a crash from a tab that is still open.
  open.signal.addEventListener("abort", holdLock(LOCK, "shared"));
}
