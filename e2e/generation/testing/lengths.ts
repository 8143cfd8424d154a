import { expect } from "vitest";
import { freshRunner, loadForTest, MAX_RELATIVE_ERROR } from "../../../src/generation/testing/runners.ts";
import { relativeError } from "../../accuracy/distances.ts";
import { readFixture } from "../../accuracy/fixtures.ts";

/** For each length, a prompt in a fresh cache must give the logits that its tokens give one by one. */
export async function expectPrefillAsDecode(lengths: number[]): Promise<void> {
  const programs = await loadForTest("mistral");
  const { ids: once } = readFixture("mistral");
  const ids = [...once, ...once].slice(0, Math.max(...lengths));
  const runner = freshRunner(programs);
  const decoded = [];
  for (let length = 1; length <= ids.length; length++)
    decoded.push(await runner.logits(ids.slice(0, length)));
  for (const length of lengths) {
    const error = relativeError(
      await freshRunner(programs).logits(ids.slice(0, length)),
      decoded[length - 1],
    );
    expect(error, `${length} tokens`).toBeLessThanOrEqual(MAX_RELATIVE_ERROR);
  }
}
