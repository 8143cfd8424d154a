/** A formula. It shows as typed until it is typeset, and for good if it cannot be. */

import { createContext } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { FormulaToken } from "./delimiters.ts";
import { enqueue, loadTypesetter } from "./formula-queue.ts";
import { closeGroups } from "./unfinished.ts";

/** Whether the block is the last of a reply that still streams. */
export const IsGrowing = createContext(false);

export function Formula({ raw, tex, isDisplay, isOpen }: FormulaToken) {
  const element = useRef<HTMLSpanElement>(null);
  const isGrowing = useContext(IsGrowing) && isOpen;

  useLayoutEffect(() => {
    const host = element.current;
    if (!host) return undefined;
    const showSource = () => host.replaceChildren(raw.trim());
    if (isOpen && !isGrowing) return showSource();
    if (!host.firstElementChild) showSource();
    return enqueue(tex.length, ({ typeset }) => {
      const math = typeset(isGrowing ? closeGroups(tex) : tex, isDisplay);
      // These elements take their accessible name from their text, and MathML gives none.
      if (host.closest("th, a, h2, h3, h4, h5, h6")) math?.setAttribute("aria-label", tex);
      if (math) host.replaceChildren(math);
      else if (!isGrowing) showSource();
      // The next token may make the formula valid, so its last rendering stays.
      else if (!host.firstElementChild) host.replaceChildren();
      watchWidth(host);
    });
  }, [raw, tex, isDisplay, isOpen, isGrowing]);

  const isWanted = isGrowing || !isOpen;
  useEffect(() => {
    if (isWanted) loadTypesetter();
  }, [isWanted]);

  useLayoutEffect(() => {
    const host = element.current;
    return () => void (host && widths.unobserve(host));
  }, []);

  return <span ref={element} class={isDisplay ? "formula display" : "formula"} />;
}

/** A formula is a tab stop only while it scrolls. */
const widths = new ResizeObserver((entries) => {
  const scrolls = entries.map(({ target }) => target.scrollWidth > target.clientWidth + 1);
  for (const [index, { target }] of entries.entries()) {
    if (scrolls[index]) target.setAttribute("tabindex", "0");
    else target.removeAttribute("tabindex");
  }
});

/** Observing anew gives a report even if only the content has changed its width. */
function watchWidth(host: Element): void {
  widths.unobserve(host);
  widths.observe(host);
}
