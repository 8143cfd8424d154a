/** Binds all that generation runs on a device. */
import { copyLaunches } from "../../kernels/copy/copy.ts";
import type { Launch } from "../../kernels/launch.ts";
import { keyOf, MAX_ROWS, type Resource } from "../../kernels/resources.ts";
import type { SamplerKernels } from "../../kernels/sample/sample.ts";
import { compileRows, resourcesOf, type Stage } from "../compiler/compile.ts";
import type { BoundProgram, BoundStage, Dispatch } from "../runtime/executor.ts";
import type { Programs } from "../runtime/load.ts";
import { type Capacity, DEFAULT_CONCURRENCY, planCapacity, ROW_COUNTS, rowsFor } from "./capacity.ts";
import { DecodePrograms } from "./decode-programs.ts";
import { createSampler, type Sampler } from "./sampler.ts";
import { Speculation } from "./speculation/on-demand.ts";

export type GenerationStage = "decode" | "prefill";

export interface GenerationPrograms extends Programs<string> {
  readonly prefill: BoundStage;
  readonly decode: DecodePrograms;
  readonly sampler: Sampler;
  /** Undefined if the caller, recurrent state or a lack of memory rules it out. */
  readonly speculation: Speculation | undefined;
  readonly copies: readonly Dispatch[];
  readonly capacity: Capacity;
  readonly rowPoolBytes: number;
  /** One for each window size. */
  readonly pageTables: readonly (Resource & { kind: "pageTable" })[];
  readonly buffers: SamplerKernels["buffers"];
  readonly vocabularySize: number;
}

export async function bindGeneration(
  programs: Programs<GenerationStage>,
  {
    decodeStage,
    kernels,
    processors,
    vocabularySize,
  }: { decodeStage: Stage; kernels: SamplerKernels; processors: readonly Launch[]; vocabularySize: number },
): Promise<GenerationPrograms> {
  const { compiled, executor, limits = {} } = programs;
  // Recurrent state cannot go back to before a wrong guess.
  const speculates =
    (limits.speculation ?? true) && !compiled.resources.some(({ kind }) => kind === "recurrent");
  const rowCountsUpTo = (rows: number) => ROW_COUNTS.filter((count) => count <= rows);
  const batched = compileRows(
    decodeStage,
    compiled.options,
    rowCountsUpTo(speculates ? MAX_ROWS : rowsFor(limits.maxConcurrency ?? DEFAULT_CONCURRENCY)),
  );
  const planned = new Set(compiled.resources.map(keyOf));
  const rowPool = resourcesOf(batched.flatMap(({ launches }) => launches)).filter(
    (resource) => !planned.has(keyOf(resource)),
  );
  const rowPoolBytes = rowPool.reduce((sum, { bytes }) => sum + bytes, 0);
  const capacity = planCapacity(compiled, { ...limits, speculation: speculates }, rowPoolBytes);
  // A lone sequence never decodes in mid-chunk, so it needs no activations beside those of prefill.
  const rows = capacity.get("rows") ?? 1;
  const decodes = rows > 1 ? batched.filter(({ target }) => target.tokens <= rows) : compiled.stages.decode;
  if (rows > 1) await executor.device.checked(() => rowPool.map(executor.bufferOf));

  const [[first], prefill, sampler, copies] = await Promise.all([
    executor.bindStage(decodes.slice(0, 1)),
    executor.bindStage(compiled.stages.prefill),
    createSampler(executor, kernels, vocabularySize, processors),
    executor.bind(copyLaunches(compiled.resources)),
  ]);
  const decode = new DecodePrograms(programs, decodes, first as BoundProgram);
  const pageTables = compiled.resources.filter((resource) => resource.kind === "pageTable");
  return {
    ...programs,
    prefill,
    decode,
    sampler,
    speculation: speculates && rows > 1 ? new Speculation({ ...programs, decode, kernels }) : undefined,
    copies,
    capacity,
    rowPoolBytes,
    pageTables,
    buffers: kernels.buffers,
    vocabularySize,
  };
}
