/** The sampler's kernels, which follow the decode program. sampling.wgsl explains the method. */
import type { Constants } from "../../src/gpu/compose.ts";
import { ceilDivide } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { type Resource, STEP, state, tokenIds } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import adjust from "./adjust.wgsl?raw";
import count from "./count.wgsl?raw";
import cut from "./cut.wgsl?raw";
import draw from "./draw.wgsl?raw";
import logprobs from "./logprobs.wgsl?raw";
import pick from "./pick.wgsl?raw";
import sampling from "./sampling.wgsl?raw";

const THREADS = 256;
const PER_THREAD = 4;
const BINS = 2048;

/** The token picked after position `p` is in slot `p % PICKED_SLOTS` of `picked`. */
export const PICKED_SLOTS = 64;
export const MAX_TOP_LOGPROBS = 20;

/** The stages in running order. A request skips those it does not need: greedy needs only "adjust" and "pick". */
export type SamplerStage = "adjust" | "topK" | "topP" | "draw" | "pick" | "logprobs";

export interface SamplerKernels {
  readonly stages: Readonly<Record<SamplerStage, Launch[]>>;
  /** The buffers that the host writes, and the one that it reads. */
  readonly buffers: Readonly<Record<"settings" | "bias" | "history" | "mask" | "picked", Resource>>;
}

export function samplerKernels(
  logits: Resource,
  vocabulary: number,
  target: Pick<Target, "capabilities" | "chunkTokens">,
): SamplerKernels {
  const workgroups = ceilDivide(vocabulary, THREADS * PER_THREAD);
  const settings = state("sampler settings", 64);
  const bias = state("logit bias", 4 * vocabulary);
  const history = state("token history", 4 * vocabulary);
  const mask = state("token mask", 4 * ceilDivide(vocabulary, 32));
  const picked = state("picked tokens", PICKED_SLOTS * (4 + 8 * (1 + MAX_TOP_LOGPROBS)));
  const search = state("sampler search", 16 + 4 * BINS);
  const scores = state("scores", 4 * vocabulary);
  const candidates = state("candidates", 8 * workgroups);

  const sizes = {
    THREADS,
    PER_THREAD,
    PICKED_SLOTS,
    MAX_TOP_LOGPROBS,
    VOCABULARY: vocabulary,
    CANDIDATES: workgroups,
  };
  const launch = (
    name: string,
    source: string,
    bindings: Launch["bindings"],
    constants?: Constants,
  ): Launch => ({
    name: `sample ${name}`,
    shader: shader([sampling, source], { ...sizes, ...constants }),
    bindings: { settings, search, ...bindings },
    grid: () => [[cut, pick, logprobs].includes(source) ? 1 : workgroups],
  });
  const filter = (BY_MASS: boolean) =>
    [false, true].flatMap((FINE) => [
      launch("count", count, { scores }, { BY_MASS, FINE }),
      launch("cut", cut, {}, { BY_MASS, FINE }),
    ]);
  return {
    stages: {
      adjust: [launch("adjust", adjust, { logits, bias, history, mask, scores, candidates })],
      topK: filter(false),
      topP: filter(true),
      draw: [launch("draw", draw, { step: STEP, scores, candidates })],
      pick: [launch("pick", pick, { candidates, step: STEP, tokens: tokenIds(target), history, picked })],
      logprobs: [launch("logprobs", logprobs, { logits, step: STEP, picked })],
    },
    buffers: { settings, bias, history, mask, picked },
  };
}
