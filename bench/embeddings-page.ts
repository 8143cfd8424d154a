/** The page of the embeddings and rerank benchmarks. It times an engine from texts to arrays of numbers. */
import { importShaderlm } from "./page/contender.ts";
import { importTransformers } from "./page/transformers.ts";

export { describeAdapter } from "./page/adapter.ts";

export type Setting = { engine: "shaderlm" } | { engine: "transformers.js"; dtype: string; batch: number };

type RerankRequest = { query: string; documents: string[] };
type Embed = (texts: string[]) => Promise<number[][]>;

async function loadEngine(folder: string) {
  const { createEngine } = await importShaderlm();
  return createEngine(folder, { cache: false });
}

async function loadShaderlm(folder: string, tokensEach: number): Promise<Embed> {
  const engine = await loadEngine(folder);
  return async (input) => {
    const { data, usage } = await engine.embeddings.create({ input });
    if (usage.prompt_tokens !== tokensEach * input.length)
      throw new Error(`It saw ${usage.prompt_tokens} tokens.`);
    return data.map(({ embedding }) => embedding);
  };
}

async function loadTransformers(folder: string, dtype: string, batch: number): Promise<Embed> {
  const { pipeline } = await importTransformers();
  const extract = await pipeline("feature-extraction", folder, { device: "webgpu", dtype });
  return async (texts) => {
    const vectors: number[][] = [];
    for (let first = 0; first < texts.length; first += batch) {
      const pooled = await extract(texts.slice(first, first + batch), { pooling: "mean", normalize: true });
      vectors.push(...pooled.tolist());
    }
    return vectors;
  };
}

/** Times each list of texts, and gives the vectors of the last. */
export async function measure(setting: Setting, runs: string[][], tokensEach: number) {
  const embed = await (setting.engine === "shaderlm"
    ? loadShaderlm("/model/", tokensEach)
    : loadTransformers("/model", setting.dtype, setting.batch));
  const samplesMs: number[] = [];
  let vectors: number[][] = [];
  for (const texts of runs) {
    const startMs = performance.now();
    vectors = await embed(texts);
    samplesMs.push(performance.now() - startMs);
  }
  return { samplesMs, vectors };
}

/** The two engines take turns, so that a change in the GPU's clock meets both alike. */
export async function measureRerank(requests: RerankRequest[]) {
  const [reranker, embedder] = [await loadEngine("/reranker/"), await loadEngine("/embedder/")];
  const contenders = [
    { name: "rerank", send: (request: RerankRequest) => reranker.rerank(request) },
    {
      name: "embeddings",
      send: ({ documents }: RerankRequest) => embedder.embeddings.create({ input: documents }),
    },
  ].map((contender) => ({ ...contender, tokens: 0, samplesMs: [] as number[] }));
  for (const request of requests) {
    for (const contender of contenders) {
      const startMs = performance.now();
      contender.tokens = (await contender.send(request)).usage.prompt_tokens;
      contender.samplesMs.push(performance.now() - startMs);
    }
  }
  return contenders.map(({ send, ...result }) => result);
}
