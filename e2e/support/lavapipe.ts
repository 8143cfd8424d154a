/** Mesa's software Vulkan driver, which .ci/run installs. It is faster than SwiftShader and has every tier. */

import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** The value for VK_ICD_FILENAMES, or undefined if the driver is not installed. */
export function lavapipeDriver(): string | undefined {
  const cache = process.env.SHADERLM_CI_CACHE || join(homedir(), ".cache", "shaderlm-ci");
  const folder = join(cache, "lavapipe", "share", "vulkan", "icd.d");
  const name = existsSync(folder) && readdirSync(folder).find((file) => file.startsWith("lvp_icd"));
  return name ? join(folder, name) : undefined;
}
