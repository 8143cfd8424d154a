/** The fields of an embeddings request. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Engine } from "shaderlm";
import { failsWith, heedsSignal, matches, near } from "./assertions.ts";

export async function useEmbeddings({ embeddings, completions }: Engine): Promise<void> {
  await test("embeddings: texts and ids, alone and in lists", async () => {
    const item = (index: number) => ({ object: "embedding", index, embedding: Array(32).fill(Number) });
    const list = await embeddings.create({ input: ["Hi", [5, 6]], model: "any", user: "Ann" });
    matches(list, { object: "list", model: String, data: [item(0), item(1)] });
    const ids = await embeddings.create({ input: Uint32Array.of(5, 6), encoding_format: "float" });
    matches(ids, { data: [item(0)], usage: { prompt_tokens: 2, total_tokens: 2 } });
    near(ids.data[0]?.embedding, list.data[1]?.embedding ?? []);
  });

  await test("embeddings: dimensions and base64", async () => {
    const body = { input: "Hi", dimensions: 4 };
    const vector = (await embeddings.create(body)).data[0]?.embedding ?? [];
    assert.equal(vector.length, 4);
    near([Math.hypot(...vector)], [1]);
    const { data } = await embeddings.create({ ...body, encoding_format: "base64" });
    near(new Float32Array(Uint8Array.from(Buffer.from(data[0]?.embedding ?? "", "base64")).buffer), vector);
  });

  await test("embeddings: a refusal and an abort", async () => {
    await failsWith("invalid-request", completions.create({ prompt: "Hi" }));
    await heedsSignal((options) => embeddings.create({ input: "Hi" }, options));
  });
}
