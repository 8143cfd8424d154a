/** What keys, clicks and taps mean, where the browser alone would get it wrong. */

/** Safari ends a composition before it reports the Enter that ended it, but marks that key with this code. */
const COMPOSITION_KEY_CODE = 229;
/** A browser goes on counting clicks for as long as they keep coming. */
const DOUBLE_CLICK_MS = 700;
const DOUBLE_TAP = { ms: 350, pixels: 12 };

/** A touch keyboard has no Shift+Enter for a new line, and covers half the page when it opens. */
export const isTouch = () => matchMedia("(pointer: coarse)").matches;

/** The key belongs to an input method, such as one for Japanese. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === COMPOSITION_KEY_CODE;
}

/**
 * Makes a double click on a button one click. The first often puts another button under the pointer: Stop
 * for Send, Cancel for Load, the next chat for Delete. A button with `data-repeats` takes every click.
 */
export function ignoreSecondClicks(): void {
  let first: MouseEvent | undefined;
  function guard(event: MouseEvent) {
    // A key that presses a button makes a click with no count.
    if (event.detail === 0) return;
    if (first && isSecond(first, event)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (event.type === "click") {
      const isButton = event.target instanceof Element && event.target.closest("button:not([data-repeats])");
      first = isButton ? event : undefined;
    } else if (event.detail === 1) first = undefined;
  }
  // `mousedown` too, which would move the focus or select a word.
  for (const type of ["mousedown", "click"] as const) addEventListener(type, guard, { capture: true });
  // Two clicks with typing between them are two, however fast a script makes them.
  addEventListener("input", () => {
    first = undefined;
  });
}

function isSecond(first: MouseEvent, { detail, timeStamp, clientX, clientY }: MouseEvent): boolean {
  const ms = timeStamp - first.timeStamp;
  if (detail > 1) return ms < DOUBLE_CLICK_MS;
  // Not every touch browser counts taps.
  const pixels = Math.hypot(clientX - first.clientX, clientY - first.clientY);
  return isTouch() && ms < DOUBLE_TAP.ms && pixels < DOUBLE_TAP.pixels;
}
