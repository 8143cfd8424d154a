/** The GPU work of an image or audio encoder, in parts that the pacer sizes. */
import type { Step } from "../../kernels/launch.ts";
import { STEP, STEP_OFFSETS } from "../../kernels/resources.ts";
import { type Dispatch, type Executor, recordPass } from "./executor.ts";
import type { Pacer } from "./pacer.ts";
import type { Slice } from "./submission-queue.ts";

/** A multiple of every kernel's tile of rows. */
const BAND_ROWS = 128;

/** A piece of work makes its own submission, so that its buffer writes reach the GPU after the work before it. */
export interface Work {
  readonly flops: number;
  submit(): void;
}

/** Work that costs next to nothing, such as writing the inputs of what follows. */
export const setUp = (submit: () => void): Work => ({ flops: 0, submit });

/**
 * Runs a program on a step that cannot be shortened, since its tokens attend to each other. So a GEMM or an attention
 * that is too long for one dispatch runs in bands of rows. Both kernels count their tiles back from the step's last
 * token, so a band is a smaller grid in a step that ends where the band does.
 */
export function* workOf(
  dispatches: readonly Dispatch[],
  step: Step,
  { executor, pacer }: { executor: Executor; pacer: Pacer },
): Generator<Work> {
  const submit = (batch: readonly Dispatch[], tokens = step.tokens) =>
    executor.device.submit((encoder) => recordPass(encoder, batch, [{ ...step, tokens }]));
  const endAt = (tokens: number) => executor.write(STEP, Uint32Array.of(tokens), STEP_OFFSETS.tokens);
  let batch: Dispatch[] = [];
  let batchFlops = 0;
  function takeBatch(): Work {
    const [taken, flops] = [batch, batchFlops];
    [batch, batchFlops] = [[], 0];
    return { flops, submit: () => submit(taken) };
  }

  for (const dispatch of dispatches) {
    const flops = dispatch.cost?.(step).flops ?? 0;
    if (flops <= pacer.dispatchLimit() || !takesBands(dispatch)) {
      batch.push(dispatch);
      batchFlops += flops;
      if (batchFlops >= pacer.budget("prefill")) yield takeBatch();
      continue;
    }
    if (batch.length > 0) yield takeBatch();
    const rowFlops = flops / step.tokens;
    for (let first = 0; first < step.tokens; ) {
      const fitting = BAND_ROWS * Math.max(1, Math.floor(pacer.dispatchLimit() / rowFlops / BAND_ROWS));
      const rows = Math.min(fitting, step.tokens - first);
      const end = first + rows;
      yield {
        flops: rows * rowFlops,
        submit() {
          endAt(end);
          submit([dispatch], rows);
          endAt(step.tokens);
        },
      };
      first = end;
    }
  }
  if (batch.length > 0) yield takeBatch();
}

/** A GEMM over experts cannot run in bands, since its tiles are sorted by expert and not by row. */
const takesBands = ({ operation }: Dispatch) =>
  operation?.kind === "attention" || (operation?.kind === "linear" && !operation.routing);

/** Groups work into slices that each fill the pacer's budget. */
export function* slicesOf(works: Iterator<Work>, pacer: Pacer): Generator<Slice, undefined> {
  for (let next = works.next(); !next.done; ) {
    const taken: Work[] = [];
    let flops = 0;
    for (; !next.done && flops < pacer.budget("prefill"); next = works.next()) {
      taken.push(next.value);
      flops += next.value.flops;
    }
    const record = () => {
      for (const work of taken) work.submit();
    };
    yield { record, flops, isLast: !!next.done };
  }
}
