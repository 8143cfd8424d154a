/** Turns the engine's progress into what the download line shows. */

import type { LoadProgress } from "shaderlm";
import { formatBytes, formatDuration } from "../wording.ts";
import { speedometer } from "./speed.ts";

/** The line says that it is waiting after this long with no bytes. The engine itself retries only after 15 s. */
export const SILENCE_MS = 4000;

export interface DownloadLine {
  text: string;
  /** From 0 to 1. */
  fraction: number;
}

export const SETBACKS = {
  retrying: "retrying…",
  waiting: "waiting, as the host asks…",
  silent: "waiting for the connection…",
};

export type Setback = keyof typeof SETBACKS;

/** `storedBytes` were in the cache before the load, or are in picked files. Returns a function to call with each report. */
export function followDownload(storedBytes: number): (progress: LoadProgress, nowMs: number) => DownloadLine {
  const speed = speedometer();
  let arrival = { bytes: -1, ms: 0 };
  return ({ phase, status, totalBytes, loadedBytes, receivedBytes, cachedBytes }, nowMs) => {
    const fetchedBytes = receivedBytes - cachedBytes;
    if (fetchedBytes !== arrival.bytes) arrival = { bytes: fetchedBytes, ms: nowMs };
    const bytesPerSecond = speed(fetchedBytes, nowMs) ?? 0;

    // The engine counts stored bytes only as it reads them, which would make a resumed bar start at 0 and jump.
    const isLocal = storedBytes >= totalBytes;
    const doneBytes = isLocal
      ? loadedBytes
      : Math.min(Math.max(storedBytes + fetchedBytes, receivedBytes), totalBytes);
    const amount = `${formatBytes(doneBytes)} of ${formatBytes(totalBytes)}`;

    function describe(): string {
      if (status !== "loading") return `${amount} · ${SETBACKS[status]}`;
      if (phase === "preparing" || doneBytes === totalBytes) return "Preparing the GPU…";
      if (isLocal) return `${amount}, from this device`;
      if (nowMs - arrival.ms >= SILENCE_MS) return `${amount} · ${SETBACKS.silent}`;
      if (bytesPerSecond <= 0) return amount;
      const leftMs = Math.ceil((totalBytes - doneBytes) / bytesPerSecond) * 1000;
      return `${amount} · ${formatBytes(bytesPerSecond)}/s · ${formatDuration(leftMs)} left`;
    }
    return { text: describe(), fraction: doneBytes / totalBytes };
  };
}
