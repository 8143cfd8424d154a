import { expect, test } from "vitest";
import { describeTiers, openTestDevice } from "../gpu/testing/devices.ts";
import { watchGpu } from "../gpu/testing/faults.ts";
import { passesSelfTest, targetToTest } from "./self-test.ts";

/** For each tier, what a driver might get wrong in a feature that no lower tier uses. */
const MISCOMPILATIONS = {
  subgroups: (code) => code.replaceAll("subgroupAdd(", "subgroupMax("),
  int8: (code) => code.replaceAll("dot4I8Packed(", "dot4I8Packed(0xffffu & "),
  "subgroup-matrix": (code) => code.replaceAll("subgroupMatrixLoad", "unknownFunction"),
};

describeTiers((tier, tuning) => {
  test("passes, leaves no memory behind, and fails once the driver goes wrong", async () => {
    const { device, capabilities } = await openTestDevice(tuning);
    const target = { capabilities, quantization: "q4" };
    expect(await passesSelfTest(device, target)).toBe(true);
    expect(device.bytes).toBe(0);
    watchGpu().miscompile(MISCOMPILATIONS[tier]);
    expect(await passesSelfTest(device, target)).toBe(false);
  });
}, Object.keys(MISCOMPILATIONS));

test.for([
  ["none", "int8", "q8"],
  ["none", undefined, "none"],
  ["q4", "int8", "q4"],
])('a model under "%s" with a launch of tier %s is tested as "%s"', ([quantization, tier, tested]) => {
  const compiled = { options: { quantization }, stages: { prefill: [{ launches: [{ tier }] }] } };
  expect(targetToTest(compiled).quantization).toBe(tested);
});
