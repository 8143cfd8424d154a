import { SAMPLE, testFixtures } from "./testing/tiny-models.ts";

testFixtures(SAMPLE, "auto");
