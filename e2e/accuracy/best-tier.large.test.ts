import { FIXTURE_NAMES } from "./fixtures.ts";
import { SAMPLE, testFixtures } from "./tiny-models.ts";

testFixtures(
  FIXTURE_NAMES.filter((name) => !SAMPLE.includes(name)),
  "auto",
);
