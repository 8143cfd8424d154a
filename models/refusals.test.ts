import { expect, test } from "vitest";
import { readFixture } from "../e2e/accuracy/fixtures.ts";
import { ShaderLMError } from "../src/error.ts";
import { readArchitecture } from "./index.ts";

const legacyOf = (name, changes) => ({ ...readFixture(name).legacyConfig, ...changes });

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
  ["hidden_act", "llama", { hidden_act: "mish" }],
  ["hidden_act", "llama", { hidden_act: "toString" }],
  ["hidden_activation", "gemma3_text", { hidden_activation: "relu2" }],
  ["rope_scaling.type", "llama", { rope_scaling: { type: "dynamic", factor: 2 } }],
  ["rope_scaling.rope_type", "gemma3_text", { rope_scaling: { rope_type: "dynamic" } }],
  ["rope_parameters.rope_type", "qwen3", { rope_parameters: { rope_type: "dynamic" } }],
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
  ["use_bidirectional_attention", "gemma4_text", { use_bidirectional_attention: "all" }],
  ["per_layer_config.1.skip", "gemma4_text", { per_layer_config: { 1: { skip: ["mlp"] } } }],
  ["text_config.model_type", "mistral3", { text_config: { model_type: "mistral4" } }],
  ["layer_types.0", "lfm2", { layer_types: ["sliding_attention"] }],
  ["layer_types.1", "granitemoehybrid", { layer_types: ["mamba", "sliding_attention"] }],
  ["activation_function", "gpt2", { activation_function: "mish" }],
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
  ["num_key_value_heads", "qwen2", { num_key_value_heads: 3 }],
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
  ["mamba_n_heads", "granitemoehybrid", { mamba_n_heads: 7 }],
  ["mamba_d_head", "granitemoehybrid", { mamba_d_head: 32 }],
  ["mamba_n_groups", "granitemoehybrid", { mamba_n_groups: 3 }],
  ["time_step_limit", "granitemoehybrid", { time_step_limit: [1, 0.5] }],
  ["time_step_limit", "granitemoehybrid", { time_step_limit: [0] }],
  ["time_step_limit.1", "granitemoehybrid", { time_step_limit: [0, { __float__: "NaN" }] }],
  ["text_config", "gemma3", { text_config: [] }],
  ["n_embd", "gpt2", { n_embd: "32" }],
  ["norm_eps", "lfm2", { norm_eps: 0 }],
  ["conv_L_cache", "lfm2", { conv_L_cache: 1e9 }],
  ["layer_types", "lfm2_moe", { layer_types: null }],
  ["rope_parameters.sliding_attention", "lfm3", { rope_parameters: { rope_theta: 1000 } }],
  ["global_head_dim", "gemma4_text", { global_head_dim: 0 }],
  ["top_k_experts", "gemma4_text", { top_k_experts: 6 }],
  ["num_kv_shared_layers", "gemma4_text", { num_kv_shared_layers: 2 }],
  ["linear_num_key_heads", "qwen3_5_moe_text", { linear_num_key_heads: 3 }],
  ["partial_rotary_factor", "phi3", { partial_rotary_factor: 1.5 }],
  ["rope_scaling.short_factor", "phi3", { partial_rotary_factor: 1 }],
])("an invalid %s in %s", async (key, name, changes) => {
  await expectRefusal(legacyOf(name, changes), "invalid-config", `"${key}"`);
});

test("a huge value is quoted briefly", async () => {
  const lengthFor = (model_type) => readArchitecture({ model_type }).catch(({ message }) => message.length);
  expect((await lengthFor("x".repeat(1e6))) - (await lengthFor("x"))).toBeLessThan(60);
});
