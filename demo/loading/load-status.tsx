/** Why the last load failed, and how the present one is going. Both show while an earlier model comes back. */

import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { FaultCallout } from "../faults/fault-callout.tsx";
import { rescueFocus } from "../ui/focus.ts";
import { titleOf } from "./choice.ts";
import { SETBACKS, type Setback, SILENCE_MS } from "./download.ts";
import { type Loading, loadFault, loading } from "./session.ts";

export function LoadStatus() {
  return (
    <>
      {loadFault.value && (
        <div class="wide" role="alert">
          <FaultCallout fault={loadFault.value} />
        </div>
      )}
      {loading.value && <LoadProgress {...loading.value} />}
    </>
  );
}

function LoadProgress({ choice, line, setback, isAutomatic, cancel }: Loading) {
  const group = useRef<HTMLDivElement>(null);
  // The progress replaces the Load button, and takes over its focus. Not its Cancel button, which a second Enter
  // would press.
  useLayoutEffect(() => {
    const element = group.current;
    if (!isAutomatic) rescueFocus(".loading");
    return () => {
      if (!isAutomatic || element?.contains(document.activeElement))
        rescueFocus("button.load", "dialog [name=kernels]");
    };
  }, []);
  const title = `Loading ${titleOf(choice)}${isAutomatic ? " again" : ""}`;
  return (
    <div ref={group} class="loading wide" tabIndex={-1}>
      <p>
        <strong class="clipped">{title}</strong>
        <span class="note">{line?.text ?? <HeadersLine key={choice} setback={setback} />}</span>
      </p>
      <button type="button" onClick={cancel}>
        Cancel
      </button>
      <progress aria-label={title} value={line?.fraction ?? 0} />
    </div>
  );
}

function HeadersLine({ setback }: { setback?: Setback }) {
  const isSlow = useSignal(false);
  useEffect(() => {
    const timer = setTimeout(() => {
      isSlow.value = true;
    }, SILENCE_MS);
    return () => clearTimeout(timer);
  }, []);
  if (setback) return `Reading the model's headers · ${SETBACKS[setback]}`;
  return isSlow.value ? "Still waiting for the model's headers…" : "Reading the model's headers…";
}
