import { describe, expect, test } from "vitest";
import { FIXTURE_NAMES, readFixture } from "../e2e/accuracy/fixtures.ts";
import { Graph, Scope, ShaderLMError } from "../src/graph/index.ts";
import { openFolderSource } from "../src/loader/folder-source.ts";
import { readCheckpoint } from "../src/loader/safetensors.ts";
import { readArchitecture } from "./index.ts";

const catalogOf = async (name) => readCheckpoint(await openFolderSource(readFixture(name).folder));
const legacyOf = (name, changes = {}) => ({ ...readFixture(name).legacyConfig, ...changes });
const renamed = (catalog, from, to) =>
  new Map([...catalog].map(([name, tensor]) => [name.replace(from, to), tensor]));

async function operationsOf(config, catalog) {
  const graph = new Graph();
  (await readArchitecture(config)).build(graph, new Scope(catalog));
  return graph.operations;
}

const weightsOf = (operations) =>
  operations.flatMap(({ weight, bias, norm }) => [weight, bias, norm?.gain]).filter(Boolean);

describe.each(FIXTURE_NAMES)("%s", (name) => {
  const { config, legacyConfig } = readFixture(name);

  test("builds one graph from transformers 4's spelling and from 5's", async () => {
    const catalog = await catalogOf(name);
    // transformers carries old keys along when it saves; a file that it made afresh has none.
    const fresh = JSON.parse(JSON.stringify(config), (key, value) =>
      ["sliding_window_pattern", "max_window_layers"].includes(key) ? undefined : value,
    );
    expect(await operationsOf(legacyConfig, catalog)).toEqual(await operationsOf(fresh, catalog));
    expect(await readArchitecture(fresh)).toMatchObject({ name: config.model_type, maxPositions: 512 });
  });

  test("uses every tensor of the text model and no other", async () => {
    const catalog = await catalogOf(name);
    const used = weightsOf(await operationsOf(config, catalog)).flatMap(({ pieces }) =>
      pieces.map(({ tensor }) => tensor),
    );
    const stored = [...catalog.keys()].filter((tensor) => !/vision_tower|multi_modal_projector/.test(tensor));
    expect(new Set(used)).toEqual(new Set(stored));
  });
});

describe("other spellings", () => {
  const linear = { rope_type: "linear", factor: 2 };
  test.each([
    ["a null count of key heads", "llama-biased", { num_key_value_heads: null }],
    ["a null head size", "llama", { head_dim: null }],
    ["null options", "llama", { mlp_bias: null, quantization_config: null, partial_rotary_factor: null }],
    ["options at their neutral values", "llama", { partial_rotary_factor: 1, is_causal: true }],
    ["keys that transformers ignores", "llama", { rope_interleaved: false, sliding_window: 8 }],
    ["another name for SiLU", "llama", { hidden_act: "swish" }],
    ["rope_scaling, which wins over rope_parameters", "llama", { rope_parameters: linear }],
    ["an empty rope_scaling", "llama-biased", { rope_scaling: {}, rope_parameters: linear }],
    ["a window switched on but null", "qwen3", { use_sliding_window: true, sliding_window: null }],
    ["Gemma's unused hidden_act", "gemma3_text", { hidden_act: "gelu" }],
  ])("%s", async (_, name, changes) => {
    const catalog = await catalogOf(name);
    expect(await operationsOf(legacyOf(name, changes), catalog)).toEqual(
      await operationsOf(legacyOf(name), catalog),
    );
  });

  test.each([
    ["a text model under model.language_model", "gemma3", "language_model.model.", "model.language_model."],
    ["a tied table under the head's name", "llama", "model.embed_tokens.", "lm_head."],
  ])("%s", async (_, name, from, to) => {
    const catalog = await catalogOf(name);
    const expected = JSON.stringify(await operationsOf(legacyOf(name), catalog)).replaceAll(from, to);
    expect(JSON.stringify(await operationsOf(legacyOf(name), renamed(catalog, from, to)))).toBe(expected);
  });
});

test("a tied head is the embedding, even if the checkpoint holds a copy", async () => {
  const operations = await operationsOf(
    legacyOf("qwen3", { tie_word_embeddings: true }),
    await catalogOf("qwen3"),
  );
  expect(operations.at(-1).weight).toBe(operations[0].weight);
});

test("routers, and no other weights, are kept from quantisation", async () => {
  const weights = weightsOf(await operationsOf(legacyOf("qwen3_moe"), await catalogOf("qwen3_moe")));
  expect(weights.filter(({ exact }) => exact).map(({ name }) => name)).toEqual([
    "model.layers.0.mlp.gate.weight",
    "model.layers.2.mlp.gate.weight",
  ]);
});

describe("refusals", () => {
  async function expectRefusal(config, code, words) {
    const read = readArchitecture(config);
    await expect(read).rejects.toThrow(ShaderLMError);
    await expect(read).rejects.toThrow(
      expect.objectContaining({ code, message: expect.stringContaining(words) }),
    );
  }

  test.each(["mamba", "constructor"])("the model type %s", async (model_type) => {
    await expectRefusal(
      { model_type },
      "unsupported-architecture",
      `"${model_type}"; the supported architectures are gemma2,`,
    );
  });

  test.each([
    ["hidden_act", "llama", { hidden_act: "gelu" }],
    ["hidden_act", "llama", { hidden_act: "toString" }],
    ["hidden_activation", "gemma3_text", { hidden_activation: "relu" }],
    ["rope_scaling.type", "llama", { rope_scaling: { type: "dynamic", factor: 2 } }],
    ["rope_scaling.rope_type", "gemma3_text", { rope_scaling: { rope_type: "dynamic" } }],
    ["rope_parameters.rope_type", "qwen3", { rope_parameters: { rope_type: "longrope" } }],
    ["rope_parameters", "qwen3", { rope_parameters: { full_attention: { rope_theta: 5 } } }],
    ["partial_rotary_factor", "llama", { partial_rotary_factor: 0.5 }],
    ["rope_parameters.partial_rotary_factor", "qwen3", { rope_parameters: { partial_rotary_factor: 0.5 } }],
    [
      "text_config.use_bidirectional_attention",
      "gemma3",
      { text_config: { use_bidirectional_attention: true } },
    ],
    ["is_causal", "qwen2", { is_causal: false }],
    ["layer_types.1", "qwen3", { layer_types: ["full_attention", "linear_attention"] }],
    ["per_layer_config", "llama", { per_layer_config: { 1: { head_dim: 32 } } }],
    ["quantization_config", "llama", { quantization_config: { quant_method: "awq" } }],
    ["quantization", "qwen3", { quantization: { bits: 4, group_size: 64 } }],
    ["text_config.quantization_config", "gemma3", { text_config: { quantization_config: {} } }],
  ])("an unimplemented %s in %s", async (key, name, changes) => {
    await expectRefusal(legacyOf(name, changes), "unsupported-config", `"${key}"`);
  });

  test.each([
    ["model_type", "llama", { model_type: undefined }],
    ["hidden_size", "llama", { hidden_size: "128" }],
    ["hidden_size", "llama", { hidden_size: 12.5 }],
    ["vocab_size", "llama", { vocab_size: null }],
    ["num_hidden_layers", "gemma3_text", { num_hidden_layers: 1e9 }],
    ["head_dim", "llama", { head_dim: 1e9 }],
    ["num_attention_heads", "llama", { num_attention_heads: 0 }],
    ["num_key_value_heads", "qwen2", { num_key_value_heads: 2 }],
    ["rms_norm_eps", "llama", { rms_norm_eps: -1 }],
    ["rope_theta", "llama", { rope_theta: 1e300 }],
    ["rope_scaling", "llama", { rope_scaling: "linear" }],
    ["rope_scaling.factor", "llama", { rope_scaling: { type: "linear" } }],
    ["rope_scaling.rope_type", "llama", { rope_scaling: { factor: 2 } }],
    ["rope_parameters.rope_theta", "qwen3", { rope_parameters: { rope_theta: 1 } }],
    ["tie_word_embeddings", "llama", { tie_word_embeddings: "false" }],
    ["layer_types", "qwen3", { layer_types: ["full_attention"] }],
    ["use_sliding_window", "qwen3", { layer_types: ["full_attention", "sliding_attention"] }],
    ["sliding_window", "gemma3_text", { sliding_window: 0 }],
    ["num_experts", "qwen3_moe", { num_experts: 1e9 }],
    ["num_experts_per_tok", "granitemoe", { num_experts_per_tok: 7 }],
    ["mlp_only_layers", "qwen3_moe", { mlp_only_layers: 1 }],
    ["logits_scaling", "granitemoe", { logits_scaling: 0 }],
    ["text_config", "gemma3", { text_config: [] }],
  ])("an invalid %s in %s", async (key, name, changes) => {
    await expectRefusal(legacyOf(name, changes), "invalid-config", `"${key}"`);
  });

  test("a huge value is quoted briefly", async () => {
    await expect(readArchitecture({ model_type: "x".repeat(1e6) })).rejects.toThrow(/^.{0,300}$/);
  });
});
