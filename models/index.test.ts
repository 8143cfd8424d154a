import { describe, expect, test } from "vitest";
import { FIXTURE_NAMES, NOT_TEXT, readFixture } from "../e2e/accuracy/fixtures.ts";
import { readCheckpoint } from "../src/checkpoint/safetensors.ts";
import { Graph, Scope } from "../src/graph/index.ts";
import { openFolderSource } from "../src/sources/folder-source.ts";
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

/** Every weight, wherever an operation keeps it. */
function weightsOf(value) {
  if (value?.pieces) return [value];
  return typeof value === "object" ? Object.values(value).flatMap(weightsOf) : [];
}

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
      pieces.flatMap(({ storage }) => storage?.values.tensor ?? []),
    );
    const stored = [...catalog.keys()].filter((tensor) => !NOT_TEXT.test(tensor));
    expect(new Set(used)).toEqual(new Set(stored));
  });
});

describe("other spellings", () => {
  const linear = { rope_type: "linear", factor: 2 };
  const fullHeads = { head_dim: 32, num_key_value_heads: 1 };
  const longrope = legacyOf("phi3").rope_scaling;
  test.each([
    ["a null count of key heads", "gpt2", { num_key_value_heads: null }],
    ["a null head size", "llama", { head_dim: null }],
    ["null options", "llama", { mlp_bias: null, quantization_config: null, partial_rotary_factor: null }],
    ["options at their neutral values", "llama", { partial_rotary_factor: 1, is_causal: true }],
    ["keys that transformers ignores", "llama", { rope_interleaved: false, sliding_window: 8 }],
    ["another name for SiLU", "llama", { hidden_act: "swish" }],
    ["rope_scaling, which wins over rope_parameters", "llama", { rope_parameters: linear }],
    ["an empty rope_scaling", "llama-biased", { rope_scaling: {}, rope_parameters: linear }],
    ["a window switched on but null", "qwen3", { use_sliding_window: true, sliding_window: null }],
    ["a null rope_parameters, which has a default", "gemma4_text", { rope_parameters: null }],
    [
      "Gemma 4's unset options",
      "gemma4_text",
      { use_bidirectional_attention: null, hidden_size_per_layer_input: null },
    ],
    [
      "Gemma 4's layers by padded index",
      "gemma4_text",
      { per_layer_config: { "00": fullHeads, "02": fullHeads } },
    ],
    ["Phi-3's name su for longrope", "phi3", { rope_scaling: { ...longrope, type: "su" } }],
    ["Phi-3's name yarn for longrope", "phi3", { rope_scaling: { ...longrope, type: "yarn" } }],
    ["LFM2's block_ff_dim, which wins", "lfm2", { intermediate_size: 8 }],
    ["LFM2's width as it is", "lfm2", { block_auto_adjust_ff_dim: false }],
    ["LFM2's width with no multiplier", "lfm2", { block_ff_dim: 61, block_ffn_dim_multiplier: null }],
    ["the other name of OLMoE's count", "olmoe", { num_experts: undefined, num_local_experts: 6 }],
    [
      "Granite 4's layers_block_type",
      "granitemoehybrid",
      { layer_types: undefined, layers_block_type: ["mamba", "attention"] },
    ],
    ["Granite 4's null for NoPE", "granitemoehybrid", { position_embedding_type: null, rope_theta: null }],
    ["Mamba-2's automatic head size", "granitemoehybrid", { mamba_d_head: "auto" }],
    ["Mamba-2's time step without a limit", "granitemoehybrid", { time_step_limit: [0, Infinity] }],
    ["Mamba-2's sizes in a model without it", "granitemoehybrid-attention", { mamba_n_heads: null }],
    ["Gemma's unused hidden_act", "gemma3_text", { hidden_act: "gelu" }],
  ])("%s", async (_, name, changes) => {
    const catalog = await catalogOf(name);
    expect(await operationsOf(legacyOf(name, changes), catalog)).toEqual(
      await operationsOf(legacyOf(name), catalog),
    );
  });

  test.each([
    ["a text model under model.language_model", "gemma3", "language_model.model.", "model.language_model."],
    ["a text model under language_model.model", "qwen3_5", "model.language_model.", "language_model.model."],
    ["GPT-2 without its prefix", "gpt2", "transformer.", ""],
    ["LFM3's gate under transformers' own name", "lfm3", "self_attn.gate_proj.", "self_attn.g_proj."],
    ["a tied table under the head's name", "llama", "model.embed_tokens.", "lm_head."],
  ])("%s", async (_, name, from, to) => {
    const catalog = await catalogOf(name);
    const expected = JSON.stringify(await operationsOf(legacyOf(name), catalog)).replaceAll(from, to);
    expect(JSON.stringify(await operationsOf(legacyOf(name), renamed(catalog, from, to)))).toBe(expected);
  });
});

test.each([
  ["gemma4", "gemma4_text"],
  ["qwen3_5", "qwen3_5_text"],
  ["qwen3_5_moe", "qwen3_5_moe_text"],
  ["mistral3", "ministral3"],
  ["mistral3", "mistral"],
])("%s builds the graph of the %s in it", async (wrapper, text) => {
  const name = text === "qwen3_5_text" ? wrapper : text;
  const catalog = await catalogOf(name);
  const { config } = readFixture(name);
  const text_config = config.text_config ?? config;
  expect(text_config.model_type).toBe(text);
  // The wrapper's default for the head disagrees with most of these, which leaves it to the checkpoint.
  const wrapped = await operationsOf({ model_type: wrapper, text_config }, catalog);
  // Only Qwen's wrappers take images, after which M-RoPE's positions lag.
  const lagging = (each) =>
    each.rope && wrapper.startsWith("qwen") ? { ...each, rope: { ...each.rope, lags: true } } : each;
  expect(wrapped).toEqual((await operationsOf(text_config, catalog)).map(lagging));
});

test("Granite 4 without experts may name its shared MLP as mlx-lm does", async () => {
  const name = "granitemoehybrid-attention";
  const catalog = renamed(await catalogOf(name), "shared_mlp.output_linear", "mlp.down_proj");
  for (const [tensor, entry] of [...catalog].filter(([each]) => each.includes("input_linear"))) {
    catalog.delete(tensor);
    for (const half of ["gate", "up"])
      catalog.set(tensor.replace("shared_mlp.input_linear", `mlp.${half}_proj`), {
        ...entry,
        shape: [40, 24],
      });
  }
  const names = weightsOf(await operationsOf(legacyOf(name), catalog)).map((weight) => weight.name);
  expect(names.filter((each) => /layers\.0.*mlp/.test(each))).toEqual(
    ["gate", "up", "down"].map((matrix) => `model.layers.0.mlp.${matrix}_proj.weight`),
  );
});

test("a tied head is the embedding, unless the checkpoint holds another", async () => {
  const [config, catalog] = [
    legacyOf("qwen3", { tie_word_embeddings: true }),
    new Map(await catalogOf("qwen3")),
  ];
  expect((await operationsOf(config, catalog)).at(-1).weight.name).toBe("lm_head.weight");
  catalog.delete("lm_head.weight");
  const operations = await operationsOf(config, catalog);
  expect(operations.at(-1).weight).toBe(operations[0].weight);
});

test("routers, and no other weights, are kept from quantisation", async () => {
  const weights = weightsOf(await operationsOf(legacyOf("qwen3_moe"), await catalogOf("qwen3_moe")));
  expect(weights.filter(({ exact }) => exact).map(({ name }) => name)).toEqual([
    "model.layers.0.mlp.gate.weight",
    "model.layers.2.mlp.gate.weight",
  ]);
});
