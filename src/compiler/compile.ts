/** From a task's graphs to lists of launches: fuse, prune, select, plan. No GPU is involved. */
import { roundUp } from "../../kernels/arithmetic.ts";
import type { Launch } from "../../kernels/launch.ts";
import { KEY_TILE, keyOf, type Resource } from "../../kernels/resources.ts";
import type { Target } from "../../kernels/target.ts";
import type { Operation, Tensor } from "../graph/operations.ts";
import { CHUNK_RULES, DECODE_RULES, fuse } from "./fuse.ts";
import { plan } from "./plan.ts";
import { prune } from "./prune.ts";
import { select } from "./select.ts";

/** Shorter chunks get programs of their own, with tiles small enough to fill the GPU. */
const SHORT_CHUNKS = [64, 512];

/** One graph of a task. Stages share a weight by its name, and hand each other tensors in pinned buffers. */
export interface Stage {
  readonly operations: readonly Operation[];
  /** The tensors that are written or read from outside the stage, each with the name of its buffer. */
  readonly pinned: ReadonlyMap<Tensor, string>;
  /** What a run must compute, beside its writes to the KV cache and to recurrent state. */
  readonly outputs: readonly Tensor[];
  /** The most tokens in a run. By default a run takes a chunk, whose length `compileToFit` chooses. */
  readonly tokens?: number;
  /** A run holds several whole sequences, and keeps nothing for the next run. */
  readonly packed?: boolean;
  /** In place of the task's. A stage that takes chunks gets the task's if that is shorter. */
  readonly contextLength?: number;
}

export interface Graphs<Name extends string> {
  readonly stages: Readonly<Record<Name, Stage>>;
  readonly contextLength: number;
  /** The longest chunk that `compileToFit` tries. */
  readonly maxChunkTokens: number;
  /** A chunk is never shorter, even if that would fit a memory limit. */
  readonly minChunkTokens?: number;
  /** Quantization "auto" keeps the matrices as stored if they take at most this. */
  readonly maxUnquantizedBytes?: number;
  /** Memory that must be left for a part that loads later. */
  reservedBytes?(compiled: Compiled): number;
  /** What the task's runner needs beside the stages' buffers, such as the sampler's and the readbacks. */
  runnerBuffers(compiled: Compiled<Name>): Resource[];
}

export type CompileOptions = Omit<Target, "tokens" | "decoding" | "packed" | "pinned">;

export interface Program {
  readonly target: Target;
  readonly launches: readonly Launch[];
}

export interface Compiled<Name extends string = string> {
  readonly options: CompileOptions;
  /** For each stage, its programs in rising order of `target.tokens`. */
  readonly stages: Readonly<Record<Name, readonly Program[]>>;
  /** Every buffer, once. */
  readonly resources: readonly Resource[];
}

export function compile<Name extends string>(
  graphs: Pick<Graphs<Name>, "stages" | "runnerBuffers">,
  options: CompileOptions,
): Compiled<Name> {
  const names = Object.keys(graphs.stages) as Name[];
  const programs = plan(
    names.flatMap((stage) => compileStage(graphs.stages[stage], options).map((each) => ({ ...each, stage }))),
  );
  const stages = {} as Record<Name, Program[]>;
  for (const name of names) stages[name] = programs.filter(({ stage }) => stage === name);

  const resources = resourcesOf(programs.flatMap(({ launches }) => launches));
  const runnerBuffers = graphs.runnerBuffers({ options, stages, resources });
  return { options, stages, resources: distinct([...resources, ...runnerBuffers]) };
}

/** A decode stage for these numbers of rows. The programs share a pool of their own, so they can run in mid-chunk. */
export function compileRows(stage: Stage, options: CompileOptions, rowCounts: readonly number[]): Program[] {
  return plan(compileStage(stage, options, rowCounts), "row pool");
}

function compileStage(stage: Stage, options: CompileOptions, rowCounts?: readonly number[]): Program[] {
  const { pinned, tokens, packed, contextLength: own = options.contextLength } = stage;
  const contextLength = tokens ? own : Math.min(own, options.contextLength);
  const decoding = tokens === 1 && !packed;
  const rules = decoding ? DECODE_RULES : CHUNK_RULES;
  // Fusion comes before pruning, so that all stages fuse the same weights and the GPU holds them once.
  const operations = prune(fuse(stage.operations, [...pinned.keys()], rules), stage.outputs);
  // A packed sequence cannot be split over runs, since its first token may attend to its last.
  const chunkTokens = packed
    ? (tokens ?? Math.max(options.chunkTokens, roundUp(contextLength, KEY_TILE)))
    : options.chunkTokens;
  const sizes = tokens
    ? (rowCounts ?? [tokens])
    : [...SHORT_CHUNKS.filter((size) => size < chunkTokens), chunkTokens];
  return sizes.map((size) => {
    const target = { ...options, contextLength, chunkTokens, tokens: size, decoding, packed, pinned };
    return { target, launches: select(operations, target) };
  });
}

export function resourcesOf(launches: readonly Launch[]): Resource[] {
  return distinct(launches.flatMap(({ bindings }) => Object.values(bindings).flatMap((each) => each ?? [])));
}

/** Deduplicates buffers. Where stages ask for one buffer in several sizes, the largest serves them all. */
function distinct(resources: readonly Resource[]): Resource[] {
  const byKey = new Map<string, Resource>();
  for (const resource of resources) {
    const key = keyOf(resource);
    if (resource.bytes >= (byKey.get(key)?.bytes ?? 0)) byKey.set(key, resource);
  }
  return [...byKey.values()];
}

/** The size of the buffers of these kinds, or of all, with a full context. */
export function bytesOf({ resources }: Compiled, ...kinds: Resource["kind"][]): number {
  const counted = resources.filter(({ kind }) => kinds.length === 0 || kinds.includes(kind));
  return counted.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** The best kernel tier that any stage uses. */
export function kernelTierOf({ stages }: Compiled): NonNullable<Launch["tier"]> | "portable" {
  const launches = Object.values(stages).flatMap((programs) => programs.flatMap((each) => each.launches));
  const tiers = ["subgroup-matrix", "int8"] as const;
  return tiers.find((tier) => launches.some((launch) => launch.tier === tier)) ?? "portable";
}
