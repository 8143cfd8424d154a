/** Something that a model can be asked for. "tools", "reasoning" and "images" are kinds of chat. */
export type Capability =
  | "chat"
  | "completions"
  | "tools"
  | "reasoning"
  | "images"
  | "embeddings"
  | "rerank"
  | "classify"
  | "transcribe";

/** Facts about a loaded model. The public API hands them on as they are. */
export interface ModelInfo {
  architecture: string;
  capabilities: Capability[];
  contextLength: number;
  vocabularySize: number;
  /** The format of most weights: "q4", "q5", "q6", "q8", "iq4", "mxfp4", "fp8", "bf16", "f16" or "f32". */
  weightFormat: string;
  /**
   * All GPU memory held now, of which `weightBytes` are weights and `cacheBytes` are the KV cache and
   * recurrent state. The KV cache grows with the longest sequence so far.
   */
  gpuBytes: number;
  weightBytes: number;
  cacheBytes: number;
  adapter: { vendor: string; architecture: string; device: string; description: string };
  /** The best prefill kernels in use. */
  kernelTier: "portable" | "int8" | "subgroup-matrix";
  /**
   * The sampling that the model's makers publish, if the checkpoint is greedy only because it lacks `do_sample`. No
   * request uses it by default. There is one for each value of `enable_thinking`: left out, true and false.
   */
  recommendedSampling?: Record<"default" | "thinkingOn" | "thinkingOff", SamplingFields>;
}

/** Fields of a request. */
export interface SamplingFields {
  temperature: number;
  top_p: number;
  top_k: number;
  repetition_penalty?: number;
}

/** All dispatches of one kernel and shape in one run of a program. */
export interface KernelProfile {
  name: string;
  dispatches: number;
  ms: number;
  /** The minimum memory traffic and arithmetic of these dispatches. Zero for kernels too small to count. */
  bytes: number;
  flops: number;
}

/** One run of a program, which takes `tokens` tokens. */
export interface ProgramProfile {
  tokens: number;
  /** The sums over `kernels`. */
  ms: number;
  dispatches: number;
  /** In the order in which they first run. */
  kernels: KernelProfile[];
}

export interface ModelProfile {
  decode: ProgramProfile;
  prefill: ProgramProfile;
}
