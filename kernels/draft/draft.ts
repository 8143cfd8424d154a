/** The kernels of speculation. A drafter runs before a decode step, and `accept` after its sampler. */
import type { Constants } from "../../src/gpu/compose.ts";
import type { Launch } from "../launch.ts";
import { STEP } from "../resources.ts";
import type { SamplerKernels } from "../sample/sample.ts";
import { shader } from "../shared/fragments.ts";
import accept from "./accept.wgsl?raw";
import lookup from "./lookup.wgsl?raw";

/** A lookup candidate's score for matching the last token, the one before, and so on. The sum must stay under 128. */
export const MATCH_WEIGHTS = [21, 10, 4, 2, 1, 1, 1, 1];

/** The marks on the pick of a row with a guess: the guess was wrong, and it came from the prediction. */
export const REJECTED = 2 ** 31;
export const PREDICTED = 2 ** 30;

export function draftKernels({ advancing, buffers }: SamplerKernels): Record<"lookup" | "accept", Launch> {
  const { texts, history, picked } = buffers;
  const launch = (
    name: string,
    source: string,
    bindings: Launch["bindings"],
    constants: Constants,
  ): Launch => ({
    name: `draft ${name}`,
    shader: shader([advancing, source], constants),
    bindings: { step: STEP, texts, ...bindings },
    grid: ({ tokens }) => [1, tokens],
  });
  return {
    lookup: launch(
      "lookup",
      lookup,
      {},
      {
        MATCH_TOKENS: MATCH_WEIGHTS.length,
        MATCH_WEIGHTS: `array(${MATCH_WEIGHTS.map((weight) => `${weight}u`)})`,
      },
    ),
    accept: launch("accept", accept, { history, picked }, { REJECTED, PREDICTED }),
  };
}
