/** The two fixtures written anew with the public builder. They must agree with the built-in models. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { createEngine, type Engine, inspectModel } from "shaderlm";
import type { Architecture, Tensor, Weights } from "shaderlm/graph";
import { matches, near } from "./assertions.ts";
import { chatFolder, embeddingFolder, PORTABLE } from "./inputs.ts";

const headSize = 16;

const mistral: Architecture<{ sliding_window: number; rms_norm_eps: number }> = (g, config, weights) => {
  const linear = (x: Tensor, from: Weights, outputs: number) =>
    g.linear(x, from.get("weight", [outputs, x.width]));
  const norm = (x: Tensor, from: Weights) =>
    g.rmsNorm(x, { gain: from.get("weight", [x.width]), epsilon: config.rms_norm_eps });
  const frequencies = Array.from({ length: 8 }, (_, pair) => 10_000 ** (-pair / 8));
  const table = weights.get("model.embed_tokens.weight", [263, 24]);

  let x = g.embed(table);
  for (let index = 0; weights.has(`model.layers.${index}.input_layernorm.weight`); index++) {
    const layer = weights.at("model.layers").at(index);
    const normed = norm(x, layer.at("input_layernorm"));
    const query = linear(normed, layer.at("self_attn.q_proj"), 64);
    const key = linear(normed, layer.at("self_attn.k_proj"), 32);
    const value = linear(normed, layer.at("self_attn.v_proj"), 32);
    const attended = g.attention({
      query: g.rotate(query, { headSize, frequencies }),
      key: g.rotate(key, { headSize, frequencies }),
      value,
      headSize,
      scale: 0.25,
      window: config.sliding_window,
    });
    x = g.add(x, linear(attended, layer.at("self_attn.o_proj"), 24));
    const input = norm(x, layer.at("post_attention_layernorm"));
    const gate = g.activate(linear(input, layer.at("mlp.gate_proj"), 40), "silu");
    x = g.add(
      x,
      linear(g.multiply(gate, linear(input, layer.at("mlp.up_proj"), 40)), layer.at("mlp.down_proj"), 24),
    );
  }
  return { logits: g.linear(norm(x, weights.at("model.norm")), table), maxPositions: 512 };
};

const distilbert: Architecture<{ n_layers: number }> = (g, config, weights) => {
  const linear = (x: Tensor, from: Weights, outputs = 32) =>
    g.linear(x, from.get("weight", [outputs, x.width]), { bias: from.get("bias", [outputs]) });
  const norm = (x: Tensor, from: Weights) =>
    g.layerNorm(x, { gain: from.get("weight", [32]), bias: from.get("bias", [32]), epsilon: 1e-12 });

  const tokens = g.embed(weights.get("embeddings.word_embeddings.weight", [263, 32]));
  const positions = g.embedPositions(weights.get("embeddings.position_embeddings.weight", [96, 32]));
  let x = norm(g.add(tokens, positions), weights.at("embeddings.LayerNorm"));
  for (let index = 0; index < config.n_layers; index++) {
    const layer = weights.at(`transformer.layer.${index}`);
    const attended = g.attention({
      query: linear(x, layer.at("attention.q_lin")),
      key: linear(x, layer.at("attention.k_lin")),
      value: linear(x, layer.at("attention.v_lin")),
      headSize,
      bidirectional: true,
    });
    x = norm(g.add(x, linear(attended, layer.at("attention.out_lin"))), layer.at("sa_layer_norm"));
    const hidden = g.activate(linear(x, layer.at("ffn.lin1"), 24), "gelu");
    x = norm(g.add(x, linear(hidden, layer.at("ffn.lin2"))), layer.at("output_layer_norm"));
  }
  return { hiddenStates: x, maxPositions: 96 };
};

export async function useArchitectures(engine: Engine, embedder: Engine): Promise<void> {
  await test("an architecture that gives logits", async (context) => {
    const architecture = context.mock.fn(mistral);
    const own = await createEngine(chatFolder, { ...PORTABLE, architecture });
    context.after(() => own.dispose());
    assert.equal(architecture.mock.callCount(), 1);
    // The prompt is longer than the window.
    const ids = Array.from({ length: 30 }, (_, index) => 7 * index);
    near(await own.logits(ids), await engine.logits(ids), 0.02);
  });

  await test("an architecture that gives hidden states", async (context) => {
    const own = await createEngine(embeddingFolder, { ...PORTABLE, architecture: distilbert });
    context.after(() => own.dispose());
    const embed = async ({ embeddings }: Engine) =>
      (await embeddings.create({ input: "Hello" })).data[0]?.embedding;
    near(await embed(own), (await embed(embedder)) ?? [], 5e-3);
  });

  await test("transposed, a table's offset and maxPositions, as an inspection shows them", async () => {
    const inspect = (transposed: boolean, offset: number) =>
      inspectModel(embeddingFolder, {
        ...PORTABLE,
        architecture(g, _config, weights) {
          const table = weights.get("embeddings.word_embeddings.weight", [263, 32]);
          assert.deepEqual(table.shape, [263, 32]);
          const x = g.add(g.embed(table), g.embedPositions(table, { offset }));
          // The file holds this matrix as [32, 24].
          const matrix = weights.get("transformer.layer.0.ffn.lin2.weight", [24, 32], { transposed });
          return { hiddenStates: g.linear(x, matrix), maxPositions: 63 };
        },
      });
    matches(await inspect(true, 200), { supported: true, contextLength: 63 });
    matches(await inspect(false, 200), { supported: false, code: "invalid-tensor" });
    matches(await inspect(true, 201), { supported: false, code: "invalid-graph" });
  });
}
