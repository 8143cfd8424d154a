/** Facts about a loaded model. The public API hands them on as they are. */
export interface ModelInfo {
  architecture: string;
  contextLength: number;
  vocabularySize: number;
  /** The format of most weights: "q4", "q8", "bf16", "f16" or "f32". */
  weightFormat: string;
  /** All GPU memory held, of which `weightBytes` are weights and `cacheBytes` keys and values. */
  gpuBytes: number;
  weightBytes: number;
  cacheBytes: number;
  adapter: { vendor: string; architecture: string; device: string; description: string };
  /** The best prefill kernels in use. */
  kernelTier: "portable" | "int8" | "subgroup-matrix";
}
