/** The download of the loaded model's image encoder, which the first picture starts. */

import { signal } from "@preact/signals";
import type { LoadProgress } from "shaderlm";
import { type DownloadLine, followDownload } from "./download.ts";

/** Set while its weights arrive. */
export const encoderLine = signal<DownloadLine>();

/** `isLocal` says that the model is in picked files. Returns a function to call with each report. */
export function followEncoder({ isLocal }: { isLocal: boolean }): (progress: LoadProgress) => void {
  const start = () => followDownload(isLocal ? Infinity : 0);
  let lineAt = start();
  return (progress) => {
    // A download that has failed counts from zero again.
    if (!encoderLine.value) lineAt = start();
    encoderLine.value = progress.phase === "weights" ? lineAt(progress, performance.now()) : undefined;
  };
}
