/** A failure in a visitor's words. It is plain data, since a failed reply is stored with its fault. */

import { ShaderLMError } from "shaderlm";
import { messageOf } from "../wording.ts";

export interface Fault {
  /** What happened, and what to do. */
  text: string;
  /** The engine's error code. */
  code?: string;
  /** The name of the control that mends it. */
  control?: string;
}

export function explain(error: unknown): Fault {
  return { text: messageOf(error), ...(error instanceof ShaderLMError && { code: error.code }) };
}
