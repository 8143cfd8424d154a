import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { graphOf } from "../src/compiler/testing/models.ts";
import { readArchitecture } from "./index.ts";

const cases = JSON.parse(
  readFileSync(new URL("../e2e/fixtures/recorded/defaults.json", import.meta.url), "utf8"),
);

/** A line for each operation. A weight's name and size stand for its pieces, of which there are thousands. */
const linesOf = (config) =>
  graphOf(undefined, config).operations.map((operation) =>
    JSON.stringify(operation, (key, value) => (key === "pieces" ? undefined : value)),
  );

test.each(cases)("$given.model_type has transformers' defaults", async ({ given, filled }) => {
  expect(linesOf(given)).toEqual(linesOf(filled));
  const { maxPositions } = await readArchitecture(given);
  const text = filled.text_config ?? filled;
  expect(maxPositions).toBe(text.max_position_embeddings ?? text.n_positions);
});
