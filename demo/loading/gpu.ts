/** Whether this browser can run a model at all, and a guess at how large a one. */

import { signal } from "@preact/signals";
import { nameOfGpu } from "../wording.ts";

type GpuStatus =
  | { kind: "hardware" | "software"; name: string; adapter: GPUAdapter }
  | { kind: "insecure" | "no-webgpu" | "no-adapter"; adapter?: undefined };

export const gpu = signal<GpuStatus>({ kind: "no-webgpu" });

export async function checkGpu(): Promise<void> {
  const ask = () => navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  const first = await ask();
  // Chromium may give null while its GPU process starts.
  const adapter = first === null ? await new Promise((resolve) => setTimeout(resolve, 400)).then(ask) : first;
  if (adapter) {
    const kind = adapter.info.isFallbackAdapter ? "software" : "hardware";
    gpu.value = { kind, name: nameOfGpu(adapter.info), adapter };
  } else if (navigator.gpu) gpu.value = { kind: "no-adapter" };
  else if (!isSecureContext) gpu.value = { kind: "insecure" };
}

/** No browser says how much memory the GPU has. Chromium gives the device's, rounded and capped. */
export const deviceMemoryBytes =
  "deviceMemory" in navigator ? Number(navigator.deviceMemory) * 2 ** 30 : undefined;

/** An iPad calls itself a Mac, but no Mac has a touch screen. */
const isIos =
  /iPhone|iPad|iPod/.test(navigator.userAgent) ||
  (/Macintosh/.test(navigator.userAgent) && navigator.maxTouchPoints > 0);

/** The most that a model may take, where a limit is known: iOS ends a page near 1.5 GB, whatever the device has. */
export const pageMemoryBytes = isIos ? 1.2e9 : undefined;

/** The memory that a model can count on. The system and other programs need the other half. */
export const modelMemoryBytes = pageMemoryBytes ?? (deviceMemoryBytes && deviceMemoryBytes / 2);
