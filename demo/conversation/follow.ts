/** Keeps the end of a growing list in view, but only while the reader is there. */

import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Scrolling down to within this of the end resumes following: the end moves on while a reply streams. */
const NEAR_END_PIXELS = 80;
const AT_END_PIXELS = 2;

export function useFollow() {
  const scroller = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);
  const isFollowing = useSignal(true);

  function follow() {
    isFollowing.value = true;
    if (!scroller.current) return;
    scroller.current.scrollTop = scroller.current.scrollHeight;
    lastTop.current = scroller.current.scrollTop;
  }

  /** Scrolls to an element, and stops following unless the end is in view too. */
  function show(part: Element) {
    follow();
    part.scrollIntoView();
    onScroll();
  }

  /** Call before the content changes around a control, to keep that where it is on the screen. */
  function holdStill(control: Element) {
    const { top } = control.getBoundingClientRect();
    isFollowing.value = false;
    requestAnimationFrame(() => {
      const box = scroller.current;
      if (!box) return;
      box.scrollTop += control.getBoundingClientRect().top - top;
      lastTop.current = box.scrollTop;
      isFollowing.value = box.scrollHeight - box.scrollTop - box.clientHeight < AT_END_PIXELS;
    });
  }

  function onScroll() {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    const fromEnd = scrollHeight - scrollTop - clientHeight;
    // Any scroll upwards stops following, unless it came from content that shrank.
    if (scrollTop < lastTop.current) isFollowing.value = fromEnd < AT_END_PIXELS;
    else if (scrollTop > lastTop.current && fromEnd < NEAR_END_PIXELS) isFollowing.value = true;
    lastTop.current = scrollTop;
  }

  useLayoutEffect(() => {
    // A ResizeObserver runs between layout and paint, so following forces no layout and shows no jump.
    const observer = new ResizeObserver(() => {
      onScroll();
      if (isFollowing.value) follow();
    });
    for (const { current } of [scroller, content]) if (current) observer.observe(current);
    return () => observer.disconnect();
  }, []);

  return { scroller, content, isFollowing, follow, show, holdStill, onScroll };
}
