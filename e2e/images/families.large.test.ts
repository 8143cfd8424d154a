/** Every family that sees, in the two tiers that unquantised weights can have. */
import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { FAMILY_NAMES, testFamilies } from "./testing/families.ts";

describeTiers((tier) => testFamilies(FAMILY_NAMES, tier), ["portable", "subgroup-matrix"]);
