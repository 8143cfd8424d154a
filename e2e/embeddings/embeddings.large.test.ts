/** The embedders that take a software GPU a minute: published ones, and a recurrent one. */
import { createEngine as createInNode } from "shaderlm";
import { expect, onTestFinished, test } from "vitest";
import { openPage } from "../browser/page.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { startHub } from "../support/stand-in-hub.ts";
import others from "./fixtures/others.json";
import published from "./fixtures/published.json";
import { expectReferenceVectors } from "./reference.ts";

const page = await openPage();
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const cosine = (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));

test("all-MiniLM-L6-v2, by its Hub id, gives sentence-transformers' vectors in Chromium", async () => {
  const { id, texts, vectors, tokenCount } = published;
  const hub = await startHub({ [id]: await cachedModel(id) });
  onTestFinished(() => hub.close());
  const { info, usage, data } = await page.evaluate(
    async ({ id, hubUrl, input }) => {
      const engine = await createEngine(id, { hubUrl, worker: true });
      return { ...(await engine.embeddings.create({ input })), info: engine.info };
    },
    { id, hubUrl: hub.url, input: texts },
  );
  expect(info).toMatchObject({ architecture: "bert", contextLength: 256, weightFormat: "f32" });
  expect(usage.prompt_tokens).toBe(tokenCount);
  const cosines = vectors.map((vector, index) => cosine(vector, data[index].embedding));
  console.log(`Cosines with sentence-transformers: ${cosines.map((each) => each.toFixed(8)).join(", ")}`);
  expect(Math.min(...cosines)).toBeGreaterThanOrEqual(0.9999);
});

test.for(Object.entries(others))(
  "%s, by its Hub id, gives sentence-transformers' vectors",
  async ([id, reference]) => {
    const hub = await startHub({ [id]: await cachedModel(id) });
    onTestFinished(() => hub.close());
    const engine = await createInNode(id, { hubUrl: hub.url });
    onTestFinished(() => engine.dispose());
    for (const [text, ids] of reference.ids)
      expect(await engine.tokenize(text), text).toEqual(ids.slice(1, -1));
    const { data, usage } = await engine.embeddings.create({ input: reference.texts });
    expect(usage.prompt_tokens).toBe(reference.tokenCount);
    const least = Math.min(
      ...reference.vectors.map((vector, index) => cosine(vector, data[index].embedding)),
    );
    console.log(
      `Least cosine, with ${engine.info.weightFormat} weights in the ${engine.info.kernelTier} tier: ${least.toFixed(8)}`,
    );
    expect(least).toBeGreaterThanOrEqual(0.9999);
  },
);

test("no state of a recurrent decoder passes from one text to the next", () =>
  expectReferenceVectors("lfm2", { kernels: "portable" }));
