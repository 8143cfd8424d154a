import { describeTiers } from "../src/gpu/testing/devices.ts";
import { testCases } from "./testing/check.ts";

describeTiers(testCases, ["portable", "subgroups", "int8"]);
