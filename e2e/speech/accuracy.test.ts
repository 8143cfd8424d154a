import { expect, test } from "vitest";
import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { forceSelfTest, openSpeech, testFixture } from "./testing/accuracy.ts";
import { failure } from "./testing/tiny.ts";

describeTiers(
  (tier, tuning) => {
    testFixture("english", tier, tuning);
    // Only this one has cross attention in prefill, which leaves out that of the last layer.
    testFixture("multilingual", tier, tuning);
  },
  ["portable"],
);

test.for([
  ["decode", /alias Batch/],
  ["prefill", /fn startWork/],
])("the self-test catches cross attention that misses keys in %s", { tags: "large" }, async ([, kernel]) => {
  forceSelfTest();
  watchGpu().miscompile((code) =>
    kernel.test(code) ? code.replace("max(CROSS_KEYS, 1u) - 1u", "CROSS_KEYS / 2u") : code,
  );
  await expect(openSpeech("multilingual", { kernels: "portable" })).rejects.toMatchObject(
    failure("gpu-error", /self-test of .* cross/),
  );
});
