import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { SAMPLE, testFamilies } from "./testing/families.ts";

describeTiers((tier) => testFamilies(SAMPLE, tier), ["portable"]);
