import { SAMPLE, testFixtures } from "./tiny-models.ts";

testFixtures(SAMPLE, "auto");
