/**
 * Turns what the scheduler plans into GPU commands. Every write is made while a submission is recorded, so that an
 * error in it fails that submission and no other.
 */
import { COPY } from "../../kernels/copy/copy.ts";
import type { Row, Step } from "../../kernels/launch.ts";
import { tokenIds } from "../../kernels/resources.ts";
import { recordPass } from "../runtime/executor.ts";
import type { Copy } from "./page-table.ts";
import type { GenerationPrograms } from "./programs.ts";
import type { RequestJob } from "./request.ts";
import type { Picker } from "./sampler.ts";
import { type BatchRow, isLive, type Run } from "./scheduler.ts";

export type Batch = readonly BatchRow<RequestJob>[];

export class StepEncoder {
  readonly #programs: GenerationPrograms;
  /** Writes and copies that go ahead of the next submission. */
  #pending: (() => void)[] = [];

  constructor(programs: GenerationPrograms) {
    this.#programs = programs;
  }

  copy = ({ pool, source, destination }: Copy): void => {
    const { executor, copies } = this.#programs;
    this.#pending.push(() => {
      executor.write(COPY, Uint32Array.of(source, destination));
      const dispatches = copies.filter(({ name }) => name === pool);
      executor.device.submit((encoder) => recordPass(encoder, dispatches, [{ position: 0, tokens: 1 }]));
    });
  };

  /** Sets up a run that was just admitted. */
  start(run: Run<RequestJob>): void {
    const { sequenceSlot, ids, prefillEnd, sequence } = run;
    this.#pending.push(() => {
      if (!isLive(run)) return;
      const ropeLag = sequence.job.generation?.images?.ropeLag;
      this.#programs.executor.writeFeed(sequenceSlot.index, ids[prefillEnd] as number, prefillEnd, ropeLag);
      sequence.job.picker?.start(sequenceSlot.index, ids);
    });
  }

  /** Drops what is pending, when the cache is emptied. */
  reset(): void {
    this.#pending = [];
  }

  /** Writes the input of a chunk. */
  feedChunk(run: Run<RequestJob>, step: Step): void {
    const { compiled, executor } = this.#programs;
    this.#flush([run]);
    executor.writeStep({ ...rowOf(run, step.position), ...step });
    executor.write(
      tokenIds(compiled.options),
      Uint32Array.from(run.ids.slice(step.position, step.position + step.tokens)),
    );
  }

  /**
   * Records the steps of a batch: the forward pass, the sampler or both. Rows drop out from the end as their steps
   * run out, and each row's picks follow those of the row before.
   */
  recordBatch(encoder: GPUCommandEncoder, rows: Batch, parts: BatchParts): void {
    const { executor, decode, sampler, speculation } = this.#programs;
    const speculator = speculation?.speculator;
    this.#flush(rows.map(({ run }) => run));
    // A sampler that comes by itself finds the rows as its forward pass left them.
    if (parts.forward) executor.writeRows(rows.flatMap((row, index) => rowsOf(row, firstPick(rows, index))));
    for (const { run, isDrafted } of rows) if (isDrafted) speculator?.writeText(run);
    if (parts.sample) for (const { run } of rows) run.sequence.job.picker?.writeMask(run.sequenceSlot.index);

    for (let done = 0, active = rows; active.length > 0; active = rows.filter(({ steps }) => steps > done)) {
      const tokens = rowCountOf(active);
      const drafting = active.some(({ isDrafted }) => isDrafted) ? speculator?.dispatches : undefined;
      const length = (active.at(-1)?.steps ?? 0) - done;
      const dispatches = [
        drafting?.draft ?? [],
        parts.forward ? decode.for(tokens).dispatches : [],
        parts.sample ? sampler.dispatchesFor(pickersOf(active)) : [],
        drafting?.accept ?? [],
      ].flat();
      const furthestAfter = (steps: number) =>
        Math.max(...active.map(({ position, width }) => position + steps * width - 1));
      recordPass(
        encoder,
        dispatches,
        Array.from({ length }, (_, step) => ({ position: furthestAfter(done + step + 1), tokens })),
      );
      done += length;
    }
  }

  #flush(runs: readonly Run<RequestJob>[]): void {
    const { executor, pageTables } = this.#programs;
    for (const write of this.#pending.splice(0)) write();
    for (const { table, sequenceSlot } of runs) {
      if (!table.hasChanged) continue;
      table.hasChanged = false;
      for (const [group, resource] of pageTables.entries())
        executor.write(resource, table.entriesOf(group), sequenceSlot.index * resource.bytes);
    }
  }
}

interface BatchParts {
  readonly forward?: boolean;
  readonly sample?: boolean;
}

export const pickersOf = (rows: Batch): Picker[] => rows.flatMap(({ run }) => run.sequence.job.picker ?? []);

/** Where a row's picks start. */
export const firstPick = (rows: Batch, row: number): number =>
  rows.slice(0, row).reduce((sum, { steps, width }) => sum + steps * width, 0);

export const rowCountOf = (rows: Batch): number => rows.reduce((sum, { width }) => sum + width, 0);

function rowsOf({ run, position, steps, width, isDrafted }: Batch[number], pick: number): Row[] {
  return Array.from({ length: width }, (_, draftIndex) => ({
    ...rowOf(run, position),
    pick: pick + draftIndex * steps,
    width: isDrafted && draftIndex === 0 ? width : 0,
    draftIndex,
  }));
}

function rowOf({ sequenceSlot, table, prefillEnd, sequence }: Run<RequestJob>, position: number): Row {
  const state = table.state?.index ?? sequence.job.crossSlot;
  return { position, sequence: sequenceSlot.index, state, ropeLength: prefillEnd + 1 };
}
