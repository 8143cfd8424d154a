import { FIXTURE_NAMES } from "./fixtures.ts";
import { SAMPLE, testFixtures } from "./testing/tiny-models.ts";

testFixtures(
  FIXTURE_NAMES.filter((name) => !SAMPLE.includes(name)),
  "auto",
);
