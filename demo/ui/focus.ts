/** Moves the focus once the page has been drawn anew: to a field, or to what stands in for a control that is gone. */

import { useLayoutEffect, useRef } from "preact/hooks";

/** The open dialog, or else the document. All that is behind a dialog is inert. */
export const frontmost = (): ParentNode => document.querySelector("dialog[open]") ?? document;

/** Opens the disclosure that hides the field, if one does. */
export function focusField(name: string): void {
  requestAnimationFrame(() => {
    const field = find([`[name=${name}]:checked`, `[name=${name}]`]);
    field?.closest("details")?.setAttribute("open", "");
    field?.focus();
    // The picker's footer grows with a fault, and would cover a field that is only just in view.
    field?.scrollIntoView({ block: "center" });
  });
}

/** If the focused control has been removed or disabled, the first selector that finds another gets the focus. */
export function rescueFocus(...selectors: string[]): void {
  requestAnimationFrame(() => {
    if (document.activeElement?.matches("body, :disabled")) find(selectors)?.focus({ preventScroll: true });
  });
}

/** After `refocus()`, the component's next render gives the focus to the first match of `selector` inside `view`. */
export function useRefocus(selector: string) {
  const view = useRef<HTMLDivElement>(null);
  const isWanted = useRef(false);
  useLayoutEffect(() => {
    if (isWanted.current) view.current?.querySelector<HTMLElement>(selector)?.focus();
    isWanted.current = false;
  });
  const refocus = () => {
    isWanted.current = true;
  };
  return { view, refocus };
}

function find(selectors: string[]): HTMLElement | undefined {
  return selectors.flatMap((selector) => frontmost().querySelector<HTMLElement>(selector) ?? [])[0];
}
