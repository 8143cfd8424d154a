import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { testFixture } from "./testing/accuracy.ts";

describeTiers((tier, tuning) => testFixture("multilingual", tier, tuning), ["subgroup-matrix"]);
describeTiers(
  (tier, tuning) => testFixture("english", tier, tuning, { quantization: "q8", tolerance: 0.1 }),
  ["int8"],
);
