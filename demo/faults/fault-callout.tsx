/** Shows a fault. `children` are further buttons, such as one to try again. */

import type { ComponentChildren } from "preact";
import type { Fault } from "./fault.ts";

export function FaultCallout({ fault, children }: { fault: Fault; children?: ComponentChildren }) {
  return (
    <div class="callout bad">
      <p>{fault.text}</p>
      {children}
    </div>
  );
}
