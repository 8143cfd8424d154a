/** Says why there is no WebGPU. This file is separate, so that a page can check before it fetches the engine. */
import { ShaderLMError } from "../error.ts";

/** Chromium may give no adapter while its GPU process starts. */
const ATTEMPTS = 3;
const RETRY_MS = 200;

export function requireGpu(gpu: GPU | undefined): GPU {
  if (gpu) return gpu;
  throw new ShaderLMError(
    "no-webgpu",
    globalThis.isSecureContext === false
      ? "WebGPU needs a page that is served over HTTPS or from localhost."
      : "This browser has no WebGPU, or has it switched off.",
  );
}

export async function requestAdapter(gpu: GPU | undefined): Promise<GPUAdapter> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt > 0) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    const adapter = await requireGpu(gpu).requestAdapter({ powerPreference: "high-performance" });
    if (adapter) return adapter;
  }
  throw new ShaderLMError(
    "no-webgpu",
    "WebGPU offers no adapter here: the GPU or its driver is missing, unsupported or switched off.",
  );
}
