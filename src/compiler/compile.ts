/** From a model's graph to lists of launches: fuse, prune, select, plan. No GPU is involved. */
import type { Launch } from "../../kernels/launch.ts";
import { activation, type Resource } from "../../kernels/resources.ts";
import { type SamplerKernels, samplerKernels } from "../../kernels/sample/sample.ts";
import type { Target } from "../../kernels/target.ts";
import type { Operation, Tensor } from "../graph/operations.ts";
import { chunkRules, fuse, RULE_NAMES, type RuleName } from "./fuse.ts";
import { plan } from "./plan.ts";
import { prune } from "./prune.ts";
import { select } from "./select.ts";

/** Shorter prompts get programs of their own, with tiles small enough to fill the GPU. */
const SHORT_CHUNKS = [64, 512];

export interface CompileOptions extends Omit<Target, "tokens" | "pinned"> {
  /** The fusion rules to apply. The default is all. */
  readonly rules?: readonly RuleName[];
}

/** What every compiled graph has. */
export interface CompiledBase {
  readonly target: Target;
  /** Each takes up to `tokens` tokens at once, the smallest program first. */
  readonly prefill: readonly { readonly tokens: number; readonly launches: readonly Launch[] }[];
  /** Every buffer, once. */
  readonly resources: readonly Resource[];
  /** Buffers that are read back: one read at a time, and a read for each submission in flight. */
  readonly results: readonly Resource[];
  readonly streamed?: Resource;
}

/** A model that generates. Its prefill only fills the cache. */
export interface Compiled extends CompiledBase {
  /** One token in, its logits out. */
  readonly decode: readonly Launch[];
  readonly sampler: SamplerKernels;
  readonly logits: Resource;
  readonly vocabularySize: number;
}

export function compile(operations: readonly Operation[], logits: Tensor, options: CompileOptions): Compiled {
  const { rules = RULE_NAMES, chunkTokens } = options;
  const target: Target = { ...options, tokens: 1, pinned: new Map([[logits, "logits"]]) };

  // Fusion comes before pruning, so that both programs join the same weights and the GPU holds them once.
  const prefillOperations = prune(fuse(operations, [logits], chunkRules(rules)), []);
  const decodeOperations = prune(fuse(operations, [logits], rules), [logits]);

  const sizes = programSizes(chunkTokens);
  const [decode = [], ...prefill] = plan([
    select(decodeOperations, target),
    ...sizes.map((tokens) => select(prefillOperations, { ...target, tokens })),
  ]);
  const logitsBuffer = activation(logits, target);
  const sampler = samplerKernels(logitsBuffer, logits.width, target);
  return {
    target,
    decode,
    prefill: sizes.map((tokens, index) => ({ tokens, launches: prefill[index] ?? [] })),
    sampler,
    logits: logitsBuffer,
    vocabularySize: logits.width,
    results: [logitsBuffer],
    streamed: sampler.buffers.picked,
    resources: resourcesOf([decode, ...prefill, ...Object.values(sampler.stages)].flat()),
  };
}

export function programSizes(chunkTokens: number): number[] {
  return [...SHORT_CHUNKS.filter((tokens) => tokens < chunkTokens), chunkTokens];
}

export function resourcesOf(launches: readonly Launch[]): Resource[] {
  const bound = launches
    .flatMap(({ bindings }) => Object.values(bindings))
    .filter((resource) => resource !== undefined);
  return [...new Map(bound.map((resource) => [resource.name, resource])).values()];
}

/** The size of the buffers of these kinds, or of all. */
export function bytesOf({ resources }: CompiledBase, ...kinds: Resource["kind"][]): number {
  const counted = resources.filter(({ kind }) => kinds.length === 0 || kinds.includes(kind));
  return counted.reduce((sum, { bytes }) => sum + bytes, 0);
}
