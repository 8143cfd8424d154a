/** Every family on the GPU, in the two tiers that unquantised weights can have. */
import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { FIXTURE_NAMES } from "./fixtures.ts";
import { testFixtures } from "./testing/tiny-models.ts";

describeTiers((tier, tuning) => testFixtures(FIXTURE_NAMES, tier, tuning), ["portable", "subgroup-matrix"]);
