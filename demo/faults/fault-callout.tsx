/** Shows a fault, with a link to the control that fixes it. `children` are further buttons, such as Try again. */

import type { ComponentChildren } from "preact";
import { controlNamed } from "./controls.ts";
import type { Fault } from "./fault.ts";

export function FaultCallout({ fault, children }: { fault: Fault; children?: ComponentChildren }) {
  const control = controlNamed(fault.control);
  return (
    <div class="callout bad fault">
      <p>{fault.text}</p>
      {children}
      {control && (
        <button type="button" class="link" onClick={control.open}>
          {control.label}
        </button>
      )}
      {fault.detail && (
        <details>
          <summary>Details</summary>
          <p>{fault.detail}</p>
        </details>
      )}
    </div>
  );
}
