/**
 * The models that the page offers, from tiny to large. All are ungated. The page asks the Hub nothing before
 * a click, so their sizes are written here: estimates for the text model alone, with 4,096 tokens of context.
 */

export interface Suggestion {
  id: string;
  title: string;
  remark: string;
  downloadBytes: number;
  gpuBytes: number;
}

/** Chosen at the start, since it is the least to ask of a visitor. */
export const SMALLEST: Suggestion = {
  id: "HuggingFaceTB/SmolLM2-135M-Instruct",
  title: "SmolLM2 135M",
  remark: "Tiny: quick to try, and often wrong",
  downloadBytes: 0.27e9,
  gpuBytes: 0.3e9,
};

export const SUGGESTIONS: Suggestion[] = [
  SMALLEST,
  {
    id: "mlx-community/LFM2.5-1.2B-Instruct-4bit",
    title: "LFM2.5 1.2B",
    remark: "Light, and made for phones",
    downloadBytes: 0.66e9,
    gpuBytes: 0.8e9,
  },
  {
    id: "mlx-community/Qwen3-1.7B-4bit",
    title: "Qwen3 1.7B",
    remark: "Reasons, in many languages",
    downloadBytes: 0.97e9,
    gpuBytes: 1.5e9,
  },
  {
    id: "mlx-community/Qwen3.5-4B-4bit",
    title: "Qwen3.5 4B",
    remark: "For every day, on a laptop",
    downloadBytes: 2.4e9,
    gpuBytes: 2.7e9,
  },
  {
    id: "LiquidAI/LFM2.5-8B-A1B-MLX-4bit",
    title: "LFM2.5 8B-A1B",
    remark: "MoE: quick for its size",
    downloadBytes: 4.8e9,
    gpuBytes: 5e9,
  },
  {
    id: "mlx-community/Qwen3.6-35B-A3B-4bit",
    title: "Qwen3.6 35B-A3B",
    remark: "MoE: the ablest, for a workstation",
    downloadBytes: 19.5e9,
    gpuBytes: 20e9,
  },
];
