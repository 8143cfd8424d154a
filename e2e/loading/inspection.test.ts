/** What `inspectModel` says of a model's limits. */
import { join } from "node:path";
import { inspectModel } from "shaderlm";
import { expect, test } from "vitest";
import { xglm } from "../../examples/xglm/xglm.ts";

test.each([
  ["a family", "../fixtures/mistral", undefined],
  ["a user's architecture", "../graph/fixtures/xglm", xglm],
])("maxPositions of %s is the longest context that it takes", async (_, path, architecture) => {
  const inspect = (contextLength) =>
    inspectModel(join(import.meta.dirname, path), { architecture, contextLength });
  expect(await inspect(64)).toMatchObject({ contextLength: 64, maxPositions: 512 });
  expect(await inspect(512)).toMatchObject({ contextLength: 512 });
  await expect(inspect(513)).rejects.toMatchObject({ code: "invalid-option" });
});
