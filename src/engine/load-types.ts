/** The public types of loading. */

export interface EngineOptions {
  /** How weights are held on the GPU. "none" keeps them as stored. The default is "auto". */
  quantization?: "auto" | "none" | "q8" | "q4";
  /** Tokens of prompt and reply together. The default is the model's own limit, or 4,096 if that is less. */
  contextLength?: number;
  onProgress?: (progress: LoadProgress) => void;
  /** Cancels the load. It has no effect once the engine exists. */
  signal?: AbortSignal;
  /** A branch, tag or commit of a Hub repository. */
  revision?: string;
  /** A mirror of the Hugging Face Hub. */
  hubUrl?: string;
  /** For a gated or private Hub repository. */
  accessToken?: string;
  /** Runs the model in a worker. The default is true in a page. */
  worker?: boolean;
  /** "portable" keeps to WebGPU's default limits and uses no optional feature. */
  kernels?: "auto" | "portable";
  /** A limit on GPU memory. */
  maxMemoryBytes?: number;
}

/** Bytes of the checkpoint that have reached the GPU. */
export interface LoadProgress {
  loadedBytes: number;
  totalBytes: number;
}
