/** Starts the Chromium that is measured: headless, on the machine's own GPU, with bounds checks on. */
import { type Browser, chromium } from "playwright-core";
import { installedChromium } from "../scripts/chromium.js";

export interface ChromiumOptions {
  /** Adds the experimental features, subgroup matrices among them, which ordinary visitors lack. */
  unsafe: boolean;
  /** With no GPU, the flags for one leave Chromium spinning. */
  software?: boolean;
}

/** Headless Chromium leaves the GPU alone unless told otherwise. */
const GPU_FLAGS = ["--enable-gpu", "--ignore-gpu-blocklist"];

/** WebGPU on Linux needs Vulkan. The last flag gives NVIDIA the f16 that it has on Windows. */
const LINUX_FLAGS = [
  "--use-angle=vulkan",
  "--enable-features=Vulkan",
  "--disable-vulkan-surface",
  "--enable-dawn-features=vulkan_enable_f16_on_nvidia",
];

export function chromiumFlags({ unsafe, software }: ChromiumOptions): string[] {
  if (software) return ["--enable-unsafe-webgpu"];
  return [
    ...GPU_FLAGS,
    ...(process.platform === "linux" ? LINUX_FLAGS : []),
    ...(unsafe ? ["--enable-unsafe-webgpu"] : []),
  ];
}

export function launchChromium(options: ChromiumOptions): Promise<Browser> {
  const executablePath = installedChromium() ?? chromium.executablePath();
  return chromium.launch({ executablePath, args: chromiumFlags(options) });
}
