import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { testFixtures } from "./testing/tiny-models.ts";

describeTiers((tier, tuning) => testFixtures(["llama"], tier, tuning), ["subgroup-matrix"]);
