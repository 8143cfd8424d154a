import { expect, test } from "vitest";
import { scratch, state } from "../../kernels/resources.ts";
import { noise } from "../../kernels/testing/random.ts";
import { resourcesOf } from "./compile.ts";
import { plan } from "./plan.ts";

/** Each launch makes a tensor of some size from the one before it and from one up to eight further back. */
function randomProgram(seed) {
  const below = (limit, index) => Math.floor((noise(seed, index) / Math.sqrt(12) + 0.5) * limit);
  const tensor = (index) => (index < 0 ? undefined : scratch(`t${index}`, 16 * (1 + below(50, 2 * index))));
  return Array.from({ length: 200 }, (_, index) => ({
    bindings: {
      input: tensor(index - 1),
      operand: tensor(index - 2 - below(8, 2 * index + 1)),
      output: tensor(index),
    },
  }));
}

test("every tensor is still in its buffer when it is read, in a pool that the programs share", () => {
  const programs = [1, 2, 3].map(randomProgram);
  const planned = plan(programs.map((launches) => ({ launches }))).map(({ launches }) => launches);
  for (const [program, launches] of programs.entries()) {
    const contents = new Map();
    for (const [index, { bindings }] of launches.entries()) {
      const pooled = planned[program][index].bindings;
      contents.set(pooled.output.name, bindings.output.name);
      for (const [name, tensor] of Object.entries(bindings).filter(([, tensor]) => tensor)) {
        expect(contents.get(pooled[name].name)).toBe(tensor.name);
        expect(pooled[name].bytes).toBeGreaterThanOrEqual(tensor.bytes);
      }
    }
  }
  expect(resourcesOf(planned.flat()).length).toBeLessThanOrEqual(12);
});

test("what outlives a run stays out of the pool", () => {
  const logits = state("logits", 64);
  expect(plan([{ launches: [{ bindings: { output: logits } }] }])[0].launches[0].bindings.output).toBe(
    logits,
  );
});
