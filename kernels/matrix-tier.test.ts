/** Apart from cases.test.ts, since lavapipe needs slower settings for subgroup matrices. */
import { describeTiers } from "../src/gpu/testing/devices.ts";
import { testCases } from "./testing/check.ts";

describeTiers(testCases, ["subgroup-matrix"]);
