/**
 * The fast prefill tiers round their activations. Published weights have outliers that random ones lack,
 * so the cost of that is measured on them, against the portable tier with the same quantised weights.
 */
import { beforeAll, describe, expect, test } from "vitest";
import { createEngine } from "../../src/engine/node.ts";
import { describeTiers, overrideCapabilities } from "../../src/gpu/testing/devices.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { divergence, mean } from "./distances.ts";
import { GRANITE, readRecording, SMOLLM2 } from "./testing/published.ts";

const MAX_MEAN_DIVERGENCE = 0.005;
const POSITION_STEP = 4;

/**
 * Goes from the end of the text back to its start. The first call prefills it all and the others only
 * rewind, so every prediction rests on keys and values that prefill wrote, never on decode's.
 */
async function predict(id, options) {
  const model = await createEngine(await cachedModel(id), { contextLength: 512, ...options });
  try {
    const { ids } = readRecording(id);
    const rows = [];
    for (let length = ids.length; length > 0; length -= POSITION_STEP) {
      rows.push(await model.logits(ids.slice(0, length)));
    }
    return { rows, kernelTier: model.info.kernelTier };
  } finally {
    await model.dispose();
  }
}

describe.for([SMOLLM2, GRANITE])("%s", (id) => {
  describe.for(["q8", "q4"])("%s", (quantization) => {
    let portable: Float32Array[];
    beforeAll(async () => {
      portable = (await predict(id, { quantization, kernels: "portable" })).rows;
    });

    describeTiers(
      (tier, tuning) => {
        test("predicts real text as the portable tier does", async () => {
          overrideCapabilities(tuning.capabilities);
          const { rows, kernelTier } = await predict(id, { quantization });
          const average = mean(rows.map((logits, row) => divergence(portable[row], logits)));
          console.log(`Mean KL divergence at ${rows.length} positions: ${average.toExponential(2)}`);
          expect(kernelTier).toBe(tier);
          expect(average).toBeLessThanOrEqual(MAX_MEAN_DIVERGENCE);
        });
      },
      ["int8", "subgroup-matrix"],
    );
  });
});
