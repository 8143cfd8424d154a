/** The options of a load that are plain data, and so can be sent to a worker. */
export interface LoadSettings {
  /** How weights are held on the GPU. "none" keeps them as stored. The default is "auto". */
  quantization?: "auto" | "none" | "q8" | "q4" | undefined;
  /** "q8" halves the KV cache's memory. The default is "none", which holds it as float16. */
  kvQuantization?: "none" | "q8" | undefined;
  /** Tokens of prompt and reply together. The default is the model's own limit, or 4,096 if that is less. */
  contextLength?: number | undefined;
  /** A branch, tag or commit of a Hub repository. */
  revision?: string | undefined;
  /** A mirror of the Hugging Face Hub. */
  hubUrl?: string | undefined;
  /** For a gated or private Hub repository. */
  accessToken?: string | undefined;
  /** False neither reads nor writes the download cache. The default is true. */
  cache?: boolean | undefined;
  /** "portable" keeps to WebGPU's default limits and uses no optional feature. */
  kernels?: "auto" | "portable" | undefined;
  /** A limit on GPU memory. Without it, the KV cache grows at most 768 MiB past what one request needs. */
  maxMemoryBytes?: number | undefined;
  /** How many requests decode together, from 1 to 64. The default is 8, and 1 gives strict order. */
  maxConcurrency?: number | undefined;
  /** Checks several guessed tokens in a step, where that is faster. It never changes a reply. The default is true. */
  speculation?: boolean | undefined;
  /** Loads the image encoder with the model. By default the first image does. */
  vision?: boolean | undefined;
  /** A Jinja template, which replaces the checkpoint's chat template. */
  chatTemplate?: string | undefined;
}

export interface LoadProgress {
  /** Set while the image encoder loads, whose bytes count from zero: after the text model, or at the first image. */
  part?: "vision";
  /** "weights" while they stream to the GPU, then "preparing" for the last checks and the kernels. */
  phase: "weights" | "preparing";
  /** Bytes of the checkpoint that have reached the GPU. */
  loadedBytes: number;
  totalBytes: number;
  /** The part of `loadedBytes` that came from the cache. */
  cachedBytes: number;
  /** The part of `totalBytes` that has arrived, from the network or the cache. It runs ahead of `loadedBytes`. */
  receivedBytes: number;
  /** "retrying" while a request that failed is made again, and "waiting" while the host asks for a pause. */
  status: "loading" | "retrying" | "waiting";
}
