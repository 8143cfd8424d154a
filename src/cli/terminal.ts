/** Terminal output: text without escape codes, and a progress bar. */
import type { Writable } from "node:stream";
import type { TranscriptionProgress } from "../protocol/audio-types.ts";
import type { LoadProgress } from "../protocol/load-types.ts";

export type Output = Writable & { isTTY?: boolean; columns?: number };

type Progress = Pick<LoadProgress, "part" | "phase" | "receivedBytes" | "totalBytes" | "status">;

const BAR_WIDTH = 24;
const CLEAR_LINE = "\r\x1b[K";

/** Strips control characters other than tab and newline, so that a model or a server cannot send escape codes. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\t\n]/gu, "");
}

const barOf = (share: number) => "█".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "░");

export type ProgressBar = ReturnType<typeof progressBar>;

/** Redraws one line on a terminal. Into a file or a pipe it writes only warnings. `name` tells several models apart. */
export function progressBar(output: Output, { name = "" } = {}) {
  let shown = "";
  let isHidden = false;
  function draw(line: string): void {
    // A line that wraps could not be redrawn.
    if (output.isTTY && line !== shown) output.write(CLEAR_LINE + line.slice(0, (output.columns || 80) - 1));
    shown = line;
  }
  return {
    show({ part, phase, receivedBytes, totalBytes, status }: Progress) {
      if (isHidden) return;
      const share = receivedBytes / totalBytes;
      const size = `${Math.ceil(totalBytes / 1e6).toLocaleString("en-US")} MB`;
      const step = phase === "preparing" ? "Preparing the GPU" : `${Math.floor(share * 100)}% of ${size}`;
      const details = `${part ? " for the image encoder" : ""}${status === "loading" ? "" : `, ${status}`}`;
      // The name is last, since a narrow terminal cuts the line.
      draw(`${barOf(share)} ${step}${details}${name && `: ${printable(name)}`}`);
    },
    showAudio({ seconds, totalSeconds }: TranscriptionProgress) {
      draw(`${barOf(seconds / totalSeconds)} ${Math.floor(seconds)} of ${Math.floor(totalSeconds)} s`);
    },
    clear: () => draw(""),
    setShown(isShown: boolean) {
      isHidden = !isShown;
      draw("");
    },
    warn({ message }: { message: string }) {
      draw("");
      output.write(`${printable(name ? `${name}: ${message}` : message)}\n`);
    },
  };
}
