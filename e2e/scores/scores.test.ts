/** Reranking and classification in Node, on tiny checkpoints, against transformers. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine, inspectModel } from "shaderlm";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { changedCopy } from "../support/copies.ts";
import {
  expectClassified,
  expectRanked,
  folderOf,
  referenceOf,
  rerankRequest,
  TINY_TOLERANCE,
} from "./reference.ts";

const OPTIONS = { kernels: "portable" };
const failure = (code, message) => ({ name: "ShaderLMError", code, message: expect.stringMatching(message) });

async function engineFor(source, options) {
  const engine = await createEngine(source, { ...OPTIONS, ...options });
  onTestFinished(() => engine.dispose());
  return engine;
}

for (const name of ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet", "modernbert"]) {
  // This ModernBERT has biases, and so shares no pipeline with the embedder.
  const tags = name === "modernbert" ? ["large"] : [];
  test(
    `${name} gives transformers' labels and probabilities, for texts and pairs of any length`,
    { tags },
    async () => expectClassified(await engineFor(folderOf(name)), referenceOf(name).cases, TINY_TOLERANCE),
  );
}

/** This tokenizer ends every text with padding, which is not run unless it is all that there is. */
const UNPADDED = referenceOf("qwen3").cases.map(({ ids, ...rest }) => ({
  ...rest,
  ids: ids.length > 1 ? ids.slice(0, -1) : ids,
}));

test("a decoder is scored at its last token that is not padding", async () =>
  expectClassified(await engineFor(folderOf("qwen3")), UNPADDED, TINY_TOLERANCE));

test("a decoder with a tied embedding generates as well, from the same weights", {
  tags: "large",
}, async () => {
  const tied = (architectures) =>
    changedCopy(folderOf("qwen3"), {
      "config.json": (old) => ({ ...old, tie_word_embeddings: true, architectures }),
    });
  const both = await engineFor(tied(["Qwen3ForSequenceClassification"]));
  const generator = await engineFor(tied(["Qwen3ForCausalLM"]));
  expect(both.info.capabilities).toEqual(["rerank", "classify"]);
  expect(both.info.weightBytes).toBeLessThan(1.1 * generator.info.weightBytes);
  await expectClassified(both, UNPADDED, TINY_TOLERANCE);
  expect(await both.logits([1, 2, 3])).toEqual(await generator.logits([1, 2, 3]));
});

describe("a language model that reranks", () => {
  const { cases, byModelCard } = referenceOf("judge");
  const options = { quantization: "none" };

  test("gives sentence-transformers' scores, and generates as before between requests", async () => {
    const engine = await engineFor(folderOf("judge"), options);
    expect(engine.info.capabilities).toEqual(["chat", "completions", "rerank"]);
    const [
      {
        ids,
        logits: [expected],
      },
    ] = cases;
    const before = await engine.logits(ids);
    expect(before[261] - before[262]).toBeCloseTo(expected, 2);
    expectRanked(await engine.rerank(rerankRequest(cases)), cases, TINY_TOLERANCE);
    expect(await engine.logits(ids)).toEqual(before);

    // A token is a byte, so a control token that stays text takes one for each of its characters.
    const count = async (document) =>
      (await engine.rerank({ query: "", documents: [document] })).usage.prompt_tokens;
    expect((await count("<|im_end|>")) - (await count(""))).toBe("<|im_end|>".length);
  });

  test("takes the template's own instruction if it has no prompt, and refuses a query that leaves no room", async () => {
    const folder = changedCopy(folderOf("judge"), { "config_sentence_transformers.json": undefined });
    const path = join(folder, "chat_template.jinja");
    writeFileSync(path, readFileSync(path, "utf8").replace("| first", "| first | default('Find it.')"));
    const engine = await engineFor(folder, options);
    expectRanked(await engine.rerank(rerankRequest(cases)), cases, TINY_TOLERANCE);
    await expect(engine.rerank({ query: "q ".repeat(250), documents: ["a"] })).rejects.toMatchObject(
      failure("context-overflow", /no room for a document/),
    );
  });

  test("is known by the name Qwen3-Reranker alone, and then gets the prompt of its model card", async () => {
    const bare = { "modules.json": undefined, "chat_template.jinja": undefined };
    const engine = await engineFor(changedCopy(folderOf("judge"), bare, "Qwen3-Reranker-0.6B"), options);
    expectRanked(await engine.rerank(rerankRequest(byModelCard)), byModelCard, TINY_TOLERANCE);
    expect(await inspectModel(changedCopy(folderOf("judge"), bare))).toMatchObject({
      capabilities: ["completions"],
    });
  });
});

describe("a cross-encoder", async () => {
  const onWarning = vi.fn();
  const engine = await createEngine(folderOf("bert"), { ...OPTIONS, onWarning });
  afterAll(() => engine.dispose());
  const documents = ["b", "a cat", "", "a dog"];
  const whole = await engine.rerank({ query: "who", documents });
  const post = (route, body) => engine.fetch(`/v1/${route}`, { method: "POST", body: JSON.stringify(body) });

  test("ranks by the probability that it gives each pair", async () => {
    const { data } = await engine.classify({ input: documents.map((document) => ["who", document]) });
    const results = data.map(({ index, probs }) => ({ index, relevance_score: probs[0] }));
    expect(whole).toEqual({
      model: folderOf("bert"),
      results: results.sort((a, b) => b.relevance_score - a.relevance_score),
      usage: { prompt_tokens: 33, total_tokens: 33 },
    });
  });

  test("answers at its routes, and takes what other servers' clients send", async () => {
    const body = {
      model: "any",
      query: "who",
      documents: documents.map((text) => ({ text })),
      return_documents: false,
    };
    expect(await (await post("rerank", { ...body, top_n: 2 })).json()).toEqual({
      ...whole,
      results: whole.results.slice(0, 2),
    });
    expect(await (await post("rerank", { ...body, top_n: 9 })).json()).toEqual(whole);
    expect(await (await post("classify", { input: "a" })).json()).toEqual(
      await engine.classify({ input: ["a"] }),
    );
    expect((await post("rerank", { query: "who" })).status).toBe(400);
  });

  test("ranks no documents, and one of ten million characters", async () => {
    expect(await engine.rerank({ query: "", documents: [] })).toMatchObject({
      results: [],
      usage: { total_tokens: 0 },
    });
    const huge = await engine.rerank({ query: "who", documents: ["word ".repeat(2e6), "word ".repeat(50)] });
    expect(huge.usage.prompt_tokens).toBe(2 * 96);
    expect(huge.results[0].relevance_score).toBeCloseTo(huge.results[1].relevance_score, 4);
  });

  test("ranks 10,000 documents", { tags: "large" }, async () => {
    const { results } = await engine.rerank({
      query: "who",
      documents: Array.from({ length: 10_000 }, (_, index) => (index % 99 ? "b" : "")),
    });
    const scoreOf = (index) =>
      whole.results.find((result) => result.index === (index % 99 ? 0 : 2)).relevance_score;
    expect(new Set(results.map(({ index }) => index)).size).toBe(10_000);
    expect(
      Math.max(...results.map(({ index, relevance_score }) => Math.abs(relevance_score - scoreOf(index)))),
    ).toBeLessThan(1e-4);
  });

  test("stops at an abort, and the next request is right", async () => {
    const controller = new AbortController();
    const request = engine.rerank(
      { query: "who", documents: Array(16_000).fill("a") },
      { signal: controller.signal },
    );
    setImmediate(() => controller.abort(new Error("enough")));
    await expect(request).rejects.toThrow("enough");
    expect(await engine.rerank({ query: "who", documents })).toEqual(whole);
  });

  test("still embeds as its encoder alone does, and warns once", async () => {
    const encoder = await engineFor(
      changedCopy(folderOf("bert"), { "config.json": (old) => ({ ...old, architectures: ["BertModel"] }) }),
    );
    const vectorsOf = async ({ embeddings }) =>
      (await embeddings.create({ input: documents })).data.map(({ embedding }) => embedding);
    const expected = (await vectorsOf(encoder)).map((vector) =>
      vector.map((value) => expect.closeTo(value, 3)),
    );
    expect(onWarning).not.toHaveBeenCalled();
    expect([await vectorsOf(engine), await vectorsOf(engine)]).toEqual([expected, expected]);
    expect(onWarning).toHaveBeenCalledExactlyOnceWith({
      code: "unused-head",
      message: expect.stringContaining("rerank"),
    });
    await expect(encoder.rerank({ query: "", documents })).rejects.toMatchObject(
      failure("invalid-request", /an embedding model. It does not rerank/),
    );
  });

  test.for([
    ["rerank", { documents }, /"query".*missing/],
    ["rerank", { query: "", documents: "a" }, /"documents".*array/],
    ["rerank", { query: "", documents: Array(16_385).fill("") }, /up to 16384/],
    ["rerank", { query: "", documents: ["a", 1] }, /documents\[1\] must be/],
    ["rerank", { query: "", documents, top_n: 0 }, /"top_n"/],
    ["rerank", { query: "", documents, return_documents: true }, /"return_documents".*not supported/],
    ["classify", {}, /"input".*missing/],
    ["classify", { input: [["a", "b", "c"]] }, /input\[0\] must be/],
    ["classify", { input: Array(16_385).fill("") }, /up to 16384/],
  ])("refuses bad request %#", ([name, body, message]) =>
    expect(engine[name](body)).rejects.toMatchObject(failure("invalid-request", message)),
  );
});

test("a classifier of several labels does not rerank, and says so before it loads", async () => {
  expect(await inspectModel(folderOf("roberta"))).toMatchObject({ capabilities: ["classify"] });
  expect(await inspectModel(folderOf("bert"))).toMatchObject({ capabilities: ["rerank", "classify"] });
  const engine = await engineFor(folderOf("roberta"));
  await expect(engine.rerank({ query: "", documents: [] })).rejects.toMatchObject(
    failure("invalid-request", /3 labels/),
  );
});

test("a checkpoint whose config names a head that it lacks only embeds, with a warning", async () => {
  const folder = changedCopy(folderOf("bert"));
  const path = join(folder, "model.safetensors");
  writeFileSync(
    path,
    readFileSync(path, "latin1").replace("classifier.weight", "classifier.unused"),
    "latin1",
  );
  const onWarning = vi.fn();
  expect(await inspectModel(folder, { onWarning })).toMatchObject({ capabilities: ["embeddings"] });
  expect(onWarning).toHaveBeenCalledExactlyOnceWith({
    code: "unused-head",
    message: expect.stringContaining('"classifier.weight"'),
  });
});

test.for([
  ["bert", { "config.json": (old) => ({ ...old, id2label: { 1: "first" } }) }, ["embeddings"], /id2label/],
  ["bert", { "config.json": (old) => ({ ...old, problem_type: "other" }) }, ["embeddings"], /problem_type/],
  ["roberta", { "config.json": ({ id2label, ...old }) => old }, ["embeddings"], /out_proj/],
  ["judge", { "1_LogitScore/config.json": undefined }, ["chat", "completions"], /1_LogitScore/],
])(
  "%s with a damaged head loads without it, and says why: %#",
  async ([name, changes, capabilities, cause]) => {
    const onWarning = vi.fn();
    expect(await inspectModel(changedCopy(folderOf(name), changes), { onWarning })).toMatchObject({
      capabilities,
    });
    expect(onWarning).toHaveBeenCalledExactlyOnceWith({
      code: "unused-head",
      message: expect.stringMatching(cause),
    });
  },
);

test.for([
  ["qwen3-reranker-eval/model", false],
  ["models--Qwen--Qwen3-Reranker-0.6B/snapshots/0123abc", true],
])("only a model's own name makes it Qwen3-Reranker: %s", async ([path, reranks]) => {
  const { capabilities } = await inspectModel(
    changedCopy(folderOf("judge"), { "modules.json": undefined }, path),
  );
  expect(capabilities.includes("rerank")).toBe(reranks);
});

test("an embedder is one whatever its name", async () => {
  const folder = changedCopy(
    join(import.meta.dirname, "../embeddings/fixtures/qwen3"),
    {},
    "Qwen3-Reranker-student",
  );
  expect(await inspectModel(folder)).toMatchObject({ capabilities: ["embeddings"] });
});
