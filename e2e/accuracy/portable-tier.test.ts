import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { SAMPLE, testFixtures } from "./testing/tiny-models.ts";

describeTiers((tier, tuning) => testFixtures(SAMPLE, tier, tuning), ["portable"]);
