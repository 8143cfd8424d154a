/** Times each kernel of prefill and of decode, on a sequence that has the KV cache to itself. */
import type { Step } from "../../kernels/launch.ts";
import { tokenIds } from "../../kernels/resources.ts";
import { type Dispatch, pagesInOrder } from "../runtime/executor.ts";
import type { ModelProfile } from "../runtime/info.ts";
import { timeKernels } from "../runtime/kernel-times.ts";
import { programFor, SubmissionQueue } from "../runtime/submission-queue.ts";
import type { GenerationPrograms } from "./programs.ts";

/** The length of a profile's prompt. A software GPU would take minutes over 512 tokens. */
const PROFILE_TOKENS = { hardware: 512, software: 16 };

export async function profile(programs: GenerationPrograms, signal?: AbortSignal): Promise<ModelProfile> {
  const { compiled, executor, pacer, prefill, decode, pageTables, vocabularySize } = programs;
  const { contextLength, capabilities } = compiled.options;
  const wanted = Math.min(PROFILE_TOKENS[capabilities.software ? "software" : "hardware"], contextLength - 1);
  const chunk = new SubmissionQueue(executor.device, pacer).longestStep(prefill, {
    position: 0,
    tokens: wanted,
  });
  await executor.reserve(chunk.tokens + 1);
  for (const table of pageTables)
    executor.write(
      table,
      pagesInOrder({ ...table, pages: Math.min(table.pages, executor.unitsOf(table.name)) }),
    );
  // The ids vary, so that they spread over the experts.
  executor.write(
    tokenIds(compiled.options),
    new Uint32Array(chunk.tokens).map((_, index) => (97 * index) % vocabularySize),
  );
  executor.writeFeed(0, 0);
  const time = (program: readonly Dispatch[], step: Step) => {
    executor.writeStep(step);
    return timeKernels(executor, program, { step, roundTripMs: pacer.roundTripMs, signal });
  };
  return {
    prefill: await time(programFor(prefill, chunk), chunk),
    decode: await time(decode.for(1).dispatches, { position: chunk.tokens, tokens: 1 }),
  };
}
