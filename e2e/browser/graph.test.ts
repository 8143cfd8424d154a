/** `shaderlm/graph` in Chromium: architectures that cross to their workers, and a plain graph. */
import { expect, test } from "vitest";
import { relativeError } from "../accuracy/distances.ts";
import reference from "../graph/fixtures/xglm/reference.json";
import { openPage } from "./page.ts";

const page = await openPage();

test("the XGLM of the docs gives transformers' logits in a worker, beside a second engine that embeds", {
  tags: "large",
}, async () => {
  // One token needs no prefill, whose kernels a software GPU is slow to compile.
  const result = await page.evaluate(
    async (prompt) => {
      const meanOfTokens = (g, _, weights) => ({
        hiddenStates: g.embed(weights.get("model.embed_tokens.weight", [263, 32])),
        maxPositions: 8,
      });
      const load = (architecture) =>
        createEngine("./xglm", { architecture, worker: true, kernels: "portable" });
      const [generator, embedder] = await Promise.all([load(xglm), load(meanOfTokens)]);
      const [logits, { data }] = await Promise.all([
        generator.logits(prompt),
        embedder.embeddings.create({ input: ["a", "b", "abababab, and past the limit"] }),
      ]);
      await Promise.all([embedder.dispose(), generator.dispose()]);
      return { logits: [...logits], vectors: data.map(({ embedding }) => embedding) };
    },
    reference.ids.slice(0, 1),
  );
  expect(relativeError(result.logits, reference.logits[0])).toBeLessThan(5e-3);
  const [a, b, both] = result.vectors;
  expect(a).not.toEqual(b);
  expect(both).toEqual(a.map((value, index) => expect.closeTo((value + b[index]) / 2, 6)));
});

test("what an architecture throws in the page ends the worker's load", async () => {
  const outcome = await page.evaluate(async () => {
    const cause = new Error("mine");
    const architecture = () => {
      throw cause;
    };
    const error = await createEngine("./xglm", { architecture, worker: true }).catch((error) => error);
    return [error instanceof ShaderLMError, error.code, error.cause === cause];
  });
  expect(outcome).toEqual([true, "invalid-graph", true]);
  await expect.poll(() => page.workers().length, { timeout: 60_000 }).toBe(0);
});

test("the plain graph of the docs runs in the page", async () => {
  const y = await page.evaluate(async () => {
    const graph = await compileGraph({
      inputs: { x: [2, 3], shift: [2, 1] },
      weights: { gain: { shape: [3], data: [1, 2, 3] } },
      build: (g, { x, shift }, { gain }) => ({ y: g.multiply(g.add(x, shift), gain) }),
    });
    const { y } = await graph.run({ x: [1, 2, 3, 4, 5, 6], shift: [0, 10] });
    await graph.dispose();
    return { shape: y.shape, data: [...y.data] };
  });
  expect(y).toEqual({ shape: [2, 3], data: [1, 4, 9, 14, 30, 48] });
});
