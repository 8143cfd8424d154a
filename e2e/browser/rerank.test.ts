import { expect, onTestFinished, test } from "vitest";
import { expectRanked, folderOf, referenceOf, TINY_TOLERANCE } from "../scores/reference.ts";
import { startHub } from "../support/stand-in-hub.ts";
import { openPage } from "./page.ts";

const page = await openPage();

test("a cross-encoder in a worker gives transformers' logit, and its warning reaches the page", async () => {
  const hub = await startHub({ "tiny/bert": folderOf("bert") });
  onTestFinished(() => hub.close());
  const cases = referenceOf("bert").cases.filter(({ input }) => input[0] === "Who?");
  const { response, warnings } = await page.evaluate(
    async ({ hubUrl, pair: [query, document] }) => {
      const warnings = [];
      const onWarning = ({ code }) => warnings.push(code);
      const engine = await createEngine("tiny/bert", {
        hubUrl,
        worker: true,
        contextLength: 16,
        kernels: "portable",
        onWarning,
      });
      await engine.embeddings.create({ input: query });
      return { response: await engine.rerank({ query, documents: [document] }), warnings };
    },
    { hubUrl: hub.url, pair: cases[0].input },
  );
  expectRanked(response, cases, TINY_TOLERANCE);
  expect(warnings).toEqual(["unused-head"]);
});
