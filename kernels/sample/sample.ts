/** The sampler's kernels, which follow the decode program. sampling.wgsl explains the method. */
import type { Shader } from "../../src/gpu/compose.ts";
import { ceilDivide, quadsOf } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { MAX_CONCURRENCY, perUnit, type Resource, STEP, state } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import adjust from "./adjust.wgsl?raw";
import advance from "./advance.wgsl?raw";
import count from "./count.wgsl?raw";
import cut from "./cut.wgsl?raw";
import depths from "./depths.wgsl?raw";
import draw from "./draw.wgsl?raw";
import logprobs from "./logprobs.wgsl?raw";
import pick from "./pick.wgsl?raw";
import records from "./picked.wgsl?raw";
import refine from "./refine.wgsl?raw";
import sampling from "./sampling.wgsl?raw";

const THREADS = 256;
const PER_THREAD = 4;
const BINS = 2048;

/** The most tokens that one submission picks, over all its rows. */
export const PICKED_SLOTS = 48;
export const SETTINGS_BYTES = 64;
export const MAX_TOP_LOGPROBS = 20;

/** The stages in running order, a dispatch each. A request skips those it does not need: greedy needs only "adjust" and "pick". */
export const SAMPLER_STAGES = ["adjust", "count", "topK", "topP", "draw", "pick", "logprobs"] as const;
export type SamplerStage = (typeof SAMPLER_STAGES)[number];

export interface SamplerKernels {
  readonly stages: Readonly<Record<SamplerStage, Launch>>;
  /** The buffers that the host writes, and those that it reads. */
  readonly buffers: Readonly<
    Record<"logits" | "settings" | "bias" | "history" | "mask" | "picked" | "texts", Resource>
  >;
  /** advance.wgsl with what it needs, for the kernels of speculation. */
  readonly advancing: Shader;
}

export function samplerKernels(vocabulary: number, contextLength: number): SamplerKernels {
  const workgroups = ceilDivide(vocabulary, THREADS * PER_THREAD);
  const stride = 4 * quadsOf(vocabulary);
  const settings = state("sampler settings", SETTINGS_BYTES * MAX_CONCURRENCY);
  const picked = state("picked tokens", PICKED_SLOTS * (4 + 8 * (1 + MAX_TOP_LOGPROBS)));
  const bias = perUnit("sequences", "logit bias", 4 * stride);
  const history = perUnit("sequences", "token history", 4 * stride);
  const mask = perUnit("sequences", "token mask", 4 * ceilDivide(vocabulary, 32));
  const texts = perUnit("sequences", "draft texts", 8 + 8 * contextLength);
  const logits = perUnit("rows", "logits", 4 * stride);
  const scores = perUnit("rows", "scores", 4 * stride);
  const searches = perUnit("rows", "sampler search", 24 + 16 * BINS);
  const candidates = perUnit("rows", "candidates", 8 * workgroups);

  const sizes = {
    THREADS,
    PER_THREAD,
    RUN: BINS / THREADS,
    PICKED_SLOTS,
    MAX_TOP_LOGPROBS,
    VOCABULARY: vocabulary,
    STRIDE: stride,
    MASK_WORDS: mask.bytes / 4,
    CANDIDATES: workgroups,
  };
  const advancing = shader([records, advance], {
    ...sizes,
    TEXT_START: contextLength,
    TEXT_TOKENS: 2 * contextLength,
  });
  const bitOf = (stage: SamplerStage) => 1 << SAMPLER_STAGES.indexOf(stage);
  const launch = (stage: SamplerStage, parts: (string | Shader)[], bindings: Launch["bindings"]): Launch => ({
    name: `sample ${stage}`,
    shader: shader([records, sampling, ...parts], {
      ...sizes,
      STAGE: bitOf(stage),
      TOP_K: bitOf("topK"),
      TOP_P: bitOf("topP"),
      DRAW: bitOf("draw"),
      BY_MASS: stage === "topP",
    }),
    bindings: { step: STEP, allSettings: settings, searches, ...bindings },
    grid: ({ tokens }) => [stage === "pick" || stage === "logprobs" ? 1 : workgroups, tokens],
  });
  return {
    stages: {
      adjust: launch("adjust", [adjust], { logits, bias, history, mask, scores, candidates }),
      count: launch("count", [depths, count], { scores }),
      topK: launch("topK", [depths, cut, refine], { scores }),
      topP: launch("topP", [depths, cut, refine], { scores }),
      draw: launch("draw", [depths, cut, draw], { scores, candidates }),
      pick: launch("pick", [advancing, pick], { candidates, history, texts, picked }),
      logprobs: launch("logprobs", [logprobs], { logits, picked }),
    },
    buffers: { logits, settings, bias, history, mask, picked, texts },
    advancing,
  };
}
