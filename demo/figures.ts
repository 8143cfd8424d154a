/** Numbers as the page words them. */

import type { EngineInfo, Usage } from "shaderlm";

export function formatBytes(bytes: number): string {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${Math.round(bytes / 1e6)} MB`;
}

export function describeEngine({ weightFormat, gpuBytes, kernelTier, adapter }: EngineInfo): string {
  const gpu = adapter.description || `${adapter.vendor} ${adapter.architecture}`.trim() || "the GPU";
  return `${weightFormat} weights · ${formatBytes(gpuBytes)} on ${gpu} · ${kernelTier} kernels`;
}

export function describeUsage({ completion_tokens: tokens, timings }: Usage): string {
  const { decode_tokens_per_second: speed, first_token_ms: waitMs } = timings;
  return [
    ...(speed > 0 ? [`${speed.toFixed(speed < 100 ? 1 : 0)} tokens/s`] : []),
    tokens === 1 ? "1 token" : `${tokens} tokens`,
    `first after ${waitMs < 1000 ? `${Math.round(waitMs)} ms` : `${(waitMs / 1000).toFixed(1)} s`}`,
  ].join(" · ");
}
