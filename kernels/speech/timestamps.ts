/** Whisper's logits processors, as one kernel before the sampler. */
import type { Launch } from "../launch.ts";
import { CROSS_SLOTS, perUnit, type Resource, STEP, state } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import source from "./timestamps.wgsl?raw";

export interface TimestampRules {
  readonly vocabularySize: number;
  readonly endToken: number;
  /** The token of 0.00 s. Those after it count on in steps of one encoder position. */
  readonly firstTimestamp: number;
  /** How many steps a window's first timestamp may lie after that. */
  readonly maxFirstTime: number;
  /** Never sampled. There is at least one. */
  readonly suppressed: readonly number[];
}

export interface TimestampKernel {
  /** The host writes the suppressed tokens once, and a prompt's length at the start of its slot's transcript. */
  readonly buffers: Readonly<Record<"suppressed" | "transcripts", Resource>>;
  launchOn(logits: Resource): Launch;
}

export function timestampKernel(rules: TimestampRules, contextLength: number): TimestampKernel {
  const buffers = {
    suppressed: state("suppressed tokens", 4 * rules.suppressed.length),
    transcripts: perUnit(CROSS_SLOTS, "transcripts", 4 + 4 * contextLength),
  };
  return {
    buffers,
    launchOn: (logits) => ({
      name: "timestamp rules",
      shader: shader([source], {
        THREADS: 256,
        RUN: 16,
        STRIDE: logits.bytes / 4,
        CONTEXT_LENGTH: contextLength,
        VOCABULARY: rules.vocabularySize,
        END_TOKEN: rules.endToken,
        FIRST_TIMESTAMP: rules.firstTimestamp,
        MAX_FIRST_TIME: rules.maxFirstTime,
        SUPPRESSED: rules.suppressed.length,
      }),
      bindings: { step: STEP, ...buffers, logits },
      grid: ({ tokens }) => [1, tokens],
    }),
  };
}
