/**
 * Runs once before the tests and makes sure that Dawn has an adapter: the machine's own, else a software
 * one. Vulkan's loader reads its settings once in a process, so each candidate is tried in a child, and
 * the settings that work are left in the environment for the test processes to inherit.
 */

import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { findChromium } from "./chromium.ts";
import { lavapipeDriver } from "./lavapipe.ts";

const PROBE = `
  const { create } = await import("webgpu");
  globalThis.gpu = create([]);
  const adapter = await gpu.requestAdapter();
  if (adapter) console.log(adapter.info.device || adapter.info.description || "unnamed");
  process.exit();
`;

/** Where distributions keep Chromium's libraries when the command on PATH is only a script. */
const CHROMIUM_FOLDERS = ["/usr/lib/chromium", "/usr/lib/chromium-browser", "/usr/lib64/chromium-browser"];

export function setup(): void {
  // Without this flag Dawn hides subgroup matrices, and their kernels would go untested.
  process.env.SHADERLM_DAWN_FLAGS ??= "enable-dawn-features=allow_unsafe_apis";
  for (const settings of candidates()) {
    const probe = spawnSync(process.execPath, ["--input-type=module", "--eval", PROBE], {
      env: { ...process.env, ...settings },
      encoding: "utf8",
    });
    if (!probe.stdout.trim()) continue;
    Object.assign(process.env, settings);
    console.log(`WebGPU adapter in Node: ${probe.stdout.trim()}`);
    return;
  }
  console.warn(
    "Dawn finds no WebGPU adapter, so the tests that need one will fail. See docs/development.md.",
  );
}

function* candidates(): Generator<Record<string, string>> {
  yield {};
  const lavapipe = lavapipeDriver();
  if (lavapipe) yield { VK_ICD_FILENAMES: lavapipe };
  for (const folder of [dirname(realpathSync(findChromium())), ...CHROMIUM_FOLDERS]) {
    const swiftShader = join(folder, "vk_swiftshader_icd.json");
    // Chromium brings a Vulkan loader too, for machines that have none.
    const libraries = [process.env.LD_LIBRARY_PATH, folder].filter(Boolean).join(delimiter);
    if (existsSync(swiftShader)) yield { VK_ICD_FILENAMES: swiftShader, LD_LIBRARY_PATH: libraries };
  }
}
