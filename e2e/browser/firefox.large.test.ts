/** Most of the kernels that firefox.test.ts only compiles, against transformers. Each model takes half a minute to compile. */
import { expect, test } from "vitest";
import { relativeError } from "../accuracy/distances.ts";
import { readFixture } from "../accuracy/fixtures.ts";
import { runInFirefox } from "../support/firefox.ts";

/** Runs in the page. */
async function logitsOf({ createEngine }, { name, ids }) {
  const engine = await createEngine(`/e2e/fixtures/${name}/`, { quantization: "none" });
  return [...(await engine.logits(ids))];
}

test.for(["qwen3_5_moe_text", "gemma4_text"])("%s gives transformers' logits", async (name) => {
  const { ids, expected } = readFixture(name);
  const { position, logits } = expected.at(-1);
  const actual = await runInFirefox(logitsOf, { name, ids: ids.slice(0, position + 1) });
  expect(relativeError(actual, logits)).toBeLessThanOrEqual(5e-3);
});
