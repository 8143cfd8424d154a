/**
 * The models that the page offers, from tiny to large. All are ungated. The page asks the Hub nothing before
 * a click, so their sizes are written here: estimates for the text model alone, with 4,096 tokens of context.
 * `npm run check:suggestions` holds the ids, sizes and capabilities against the Hub.
 */

import type { ChatCompletionRequest } from "shaderlm";

export type Sampling = Pick<
  ChatCompletionRequest,
  "temperature" | "top_p" | "top_k" | "min_p" | "repetition_penalty" | "presence_penalty"
>;

export interface Suggestion {
  id: string;
  title: string;
  remark: string;
  downloadBytes: number;
  gpuBytes: number;
  languages: string;
  seesPictures: boolean;
  reasons: boolean;
  callsTools: boolean;
  /** From the makers' model card, for general use. */
  sampling: Sampling;
  /** Where the card has other values for a reply that reasons. */
  reasoningSampling?: Sampling;
  /** Whether the engine has run these very files. The others' families are tested with tiny random weights. */
  wasRun: boolean;
}

/** Qwen3.5 and Qwen3.6 publish the same values for these two models. */
const QWEN3_5_SAMPLING = {
  sampling: { temperature: 0.7, top_p: 0.8, top_k: 20, presence_penalty: 1.5 },
  reasoningSampling: { temperature: 1, top_p: 0.95, top_k: 20, presence_penalty: 1.5 },
};

/** Chosen at the start, since it is the least to ask of a visitor. */
export const SMALLEST: Suggestion = {
  id: "HuggingFaceTB/SmolLM2-135M-Instruct",
  title: "SmolLM2 135M",
  remark: "Tiny: quick to try, and often wrong",
  downloadBytes: 0.27e9,
  gpuBytes: 0.27e9,
  languages: "English",
  seesPictures: false,
  reasons: false,
  callsTools: false,
  // The card recommends nothing, so these are from its example.
  sampling: { temperature: 0.2, top_p: 0.9 },
  wasRun: true,
};

export const SUGGESTIONS: Suggestion[] = [
  SMALLEST,
  {
    id: "HuggingFaceTB/SmolVLM-256M-Instruct",
    title: "SmolVLM 256M",
    remark: "Tiny, and describes pictures",
    downloadBytes: 0.33e9,
    gpuBytes: 0.3e9,
    languages: "English",
    seesPictures: true,
    reasons: false,
    callsTools: false,
    // The card's example is greedy.
    sampling: { temperature: 0 },
    wasRun: true,
  },
  {
    id: "ibm-granite/granite-4.0-350m",
    title: "Granite 4.0 350M",
    remark: "Very small, and made for calling tools",
    downloadBytes: 0.7e9,
    gpuBytes: 0.54e9,
    languages: "12 languages",
    seesPictures: false,
    reasons: false,
    callsTools: true,
    // From IBM's documentation of Granite 4.
    sampling: { temperature: 0 },
    wasRun: true,
  },
  {
    id: "mlx-community/LFM2.5-1.2B-Instruct-4bit",
    title: "LFM2.5 1.2B",
    remark: "Light, and made for phones",
    downloadBytes: 0.66e9,
    gpuBytes: 0.8e9,
    languages: "8 languages",
    seesPictures: false,
    reasons: false,
    callsTools: true,
    sampling: { temperature: 0.1, top_k: 50, repetition_penalty: 1.05 },
    wasRun: false,
  },
  {
    id: "mlx-community/Qwen3-1.7B-4bit",
    title: "Qwen3 1.7B",
    remark: "Small, and good at many things",
    downloadBytes: 0.97e9,
    gpuBytes: 1.5e9,
    languages: "Many languages",
    seesPictures: false,
    reasons: true,
    callsTools: true,
    // The presence penalty is what the cards of Qwen's own quantised copies advise.
    sampling: { temperature: 0.7, top_p: 0.8, top_k: 20, presence_penalty: 1.5 },
    reasoningSampling: { temperature: 0.6, top_p: 0.95, top_k: 20, presence_penalty: 1.5 },
    wasRun: false,
  },
  {
    id: "mlx-community/Qwen3.5-4B-4bit",
    title: "Qwen3.5 4B",
    remark: "For every day, on a laptop",
    downloadBytes: 2.4e9,
    gpuBytes: 2.7e9,
    languages: "Many languages",
    seesPictures: true,
    reasons: true,
    callsTools: true,
    ...QWEN3_5_SAMPLING,
    wasRun: false,
  },
  {
    id: "LiquidAI/LFM2.5-8B-A1B-MLX-4bit",
    title: "LFM2.5 8B-A1B",
    remark: "MoE: quick for its size",
    downloadBytes: 4.8e9,
    gpuBytes: 5e9,
    languages: "9 languages",
    seesPictures: false,
    reasons: true,
    callsTools: true,
    sampling: { temperature: 0.2, top_k: 80, repetition_penalty: 1.05 },
    wasRun: false,
  },
  {
    id: "mlx-community/Qwen3.6-35B-A3B-4bit",
    title: "Qwen3.6 35B-A3B",
    remark: "MoE: the ablest, for a workstation",
    downloadBytes: 19.5e9,
    gpuBytes: 20e9,
    languages: "Many languages",
    seesPictures: true,
    reasons: true,
    callsTools: true,
    ...QWEN3_5_SAMPLING,
    wasRun: false,
  },
];
