/** The engine's warnings in a visitor's words. */

import type { LoadWarning } from "shaderlm";

/** A warning with no text gets no notice. */
export const WARNINGS: Record<LoadWarning["code"], string | undefined> = {
  "cache-unavailable":
    "The model could not be kept on this device, so it will download again next time. " +
    "Delete another model to make room, or leave private browsing.",
  unchecked: "The host has no checksum for this download, so it was not checked for damage.",
  "kernel-fallback": "This GPU runs the model more slowly than it could. A newer graphics driver may help.",
  "worker-fallback": "The model cannot run in the background here, so the page may stutter while it replies.",
  "unused-head":
    "A part of this model is not on this device, so its answers may be worse. Load it once online.",
  "unused-adapter": "This model comes with an adapter that cannot be used, so its own weights are loaded.",
  // A model that is on this device is meant to work with no network.
  offline: undefined,
  // The download line shows these two, for as long as they last.
  retrying: undefined,
  "rate-limited": undefined,
};
