/** What a bug report needs to know of this browser, GPU and model. It holds no chat, prompt or access token. */

import { bareAddress } from "../loading/address.ts";
import { chosen } from "../loading/choice.ts";
import { deviceMemoryBytes, gpu } from "../loading/gpu.ts";
import { loaded } from "../loading/loaded.ts";
import { loadFault } from "../loading/session.ts";
import { loadOptions } from "../settings/settings.ts";
import { nameOfGpu } from "../wording.ts";
import type { Measurement } from "./measure.ts";

const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
] as const;

export function diagnostics(benchmark: Measurement | undefined): string {
  const { kind, adapter } = gpu.value;
  const report = {
    browser: navigator.userAgent,
    deviceMemoryBytes,
    webgpu: kind,
    adapter: adapter && {
      name: nameOfGpu(adapter.info),
      features: [...adapter.features].sort(),
      limits: Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]])),
    },
    model: bareAddress((loaded.value?.choice ?? chosen.value).name),
    options: loaded.value?.options ?? loadOptions(),
    loadError: loadFault.value,
    engine: loaded.value?.engine.info,
    benchmark,
  };
  return JSON.stringify(report, null, 2);
}
