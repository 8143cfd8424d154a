/** Starts the Chromium that is measured: headless, on the machine's own GPU, with bounds checks on. */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

export interface ChromiumOptions {
  /** Adds the experimental features, subgroup matrices among them, which ordinary visitors lack. */
  unsafe: boolean;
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

export function chromiumFlags({ unsafe }: ChromiumOptions): string[] {
  return [
    ...GPU_FLAGS,
    ...(process.platform === "linux" ? LINUX_FLAGS : []),
    ...(unsafe ? ["--enable-unsafe-webgpu"] : []),
  ];
}

/** Takes CHROMIUM_PATH, else `chromium` on PATH, else the browser that Playwright installed. */
export function launchChromium(options: ChromiumOptions): Promise<Browser> {
  const onPath = process.env.PATH?.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM_PATH ?? onPath?.find(existsSync) ?? chromium.executablePath();
  return chromium.launch({ executablePath, args: chromiumFlags(options) });
}
