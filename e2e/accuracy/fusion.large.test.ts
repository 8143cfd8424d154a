/** Each fusion rule switched off by itself. Every case compiles shaders of its own, which takes minutes in all. */
import { expect, test } from "vitest";
import { RULE_NAMES } from "../../src/compiler/fuse.ts";
import { compileGraph } from "../../src/compiler/testing/models.ts";
import { freshRunner, loadForTest, MAX_RELATIVE_ERROR } from "../../src/generation/testing/runners.ts";
import { openFolderSource } from "../../src/sources/folder-source.ts";
import { readBlueprint } from "../../src/tasks/blueprint.ts";
import { relativeError } from "./distances.ts";
import { readFixture } from "./fixtures.ts";

const MODELS = ["gemma3_text", "qwen3_5_moe_text", "lfm2", "gemma4_text", "gpt2", "gemma4"];

/** The first model whose kernels change without the missing rule. */
async function modelFor(rules) {
  for (const name of MODELS) {
    const graph = await readBlueprint(await openFolderSource(readFixture(name).folder), {});
    const kernels = (options) =>
      compileGraph(graph, { contextLength: 64, ...options })
        .decode.map(({ name }) => name)
        .join();
    if (kernels({ rules }) !== kernels({})) return name;
  }
  throw new Error("No model uses this rule.");
}

test.for(RULE_NAMES)('the same logits come without the rule "%s"', async (rule) => {
  const rules = RULE_NAMES.filter((other) => other !== rule);
  const name = await modelFor(rules);
  const logitsWith = async (tuning) =>
    freshRunner(await loadForTest(name, tuning)).logits(readFixture(name).ids.slice(0, 66));
  expect(relativeError(await logitsWith({ rules }), await logitsWith({}))).toBeLessThanOrEqual(
    MAX_RELATIVE_ERROR,
  );
});
