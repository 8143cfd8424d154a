"""The tiny checkpoints. Together they use every option, storage type and tensor layout that models/ reads.

Configs are spelled as transformers 4 spelled them, and saved as 5 does, so each fixture has both.
Widths that are multiples of 64 can be quantised; the others leave ragged edges in every tile.
"""

from dataclasses import dataclass, field

import torch


@dataclass
class Recipe:
    config: dict
    dtype: torch.dtype = torch.bfloat16
    save_options: dict = field(default_factory=dict)
    # Changes to the config that must each move the logits, or the fixture would not test that option.
    mistakes: list[dict] = field(default_factory=list)


def sizes(*, vocabulary, hidden, ffn, layers, heads, key_heads):
    return {
        "vocab_size": vocabulary,
        "hidden_size": hidden,
        "intermediate_size": ffn,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "max_position_embeddings": 512,
    }


STACKED = {"save_original_format": False}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}

# A software GPU compiles each distinct shape anew, so families that need no new shape share this one.
SHARED_SIZES = sizes(vocabulary=264, hidden=48, ffn=72, layers=2, heads=3, key_heads=1)

RECIPES = {
    "llama": Recipe(
        {
            "model_type": "llama",
            **sizes(vocabulary=288, hidden=128, ffn=64, layers=2, heads=2, key_heads=1),
            "rope_theta": 500_000.0,
            "rope_scaling": LLAMA3,
            "tie_word_embeddings": True,
        },
        mistakes=[
            {"rope_scaling": None},
            {"rope_scaling": {**LLAMA3, "high_freq_factor": 2.0}},
            {"rope_theta": 10_000.0},
            {"hidden_act": "gelu_pytorch_tanh"},
        ],
    ),
    "llama-biased": Recipe(
        {
            "model_type": "llama",
            **sizes(vocabulary=263, hidden=40, ffn=88, layers=2, heads=2, key_heads=2),
            "head_dim": 16,
            "rope_scaling": {"type": "linear", "factor": 2.0},
            "rms_norm_eps": 0.25,
            "attention_bias": True,
            "mlp_bias": True,
        },
        dtype=torch.float32,
        save_options={"max_shard_size": "100KB"},
        mistakes=[{"rope_scaling": None}, {"rms_norm_eps": 1e-6}],
    ),
    "qwen2": Recipe(
        {
            "model_type": "qwen2",
            **sizes(vocabulary=264, hidden=48, ffn=72, layers=3, heads=3, key_heads=1),
            "rope_scaling": YARN,
            "use_sliding_window": True,
            "sliding_window": 24,
            "max_window_layers": 1,
            "tie_word_embeddings": True,
        },
        dtype=torch.float16,
        mistakes=[
            {"sliding_window": 25},
            {"max_window_layers": 2},
            {"rope_scaling": {**YARN, "attention_factor": 1.0}},
            {"rope_scaling": {**YARN, "truncate": False}},
        ],
    ),
    "qwen3": Recipe(
        {
            "model_type": "qwen3",
            **sizes(vocabulary=272, hidden=64, ffn=128, layers=2, heads=2, key_heads=1),
            "rope_theta": 1_000_000.0,
            "sliding_window": 24,
            "max_window_layers": 0,
        },
        mistakes=[{"use_sliding_window": True}, {"rope_theta": 10_000.0}],
    ),
    "qwen3_moe": Recipe(
        {
            "model_type": "qwen3_moe",
            **sizes(vocabulary=264, hidden=64, ffn=64, layers=3, heads=2, key_heads=1),
            "num_experts": 5,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 64,
            "norm_topk_prob": True,
            "mlp_only_layers": [1],
            "tie_word_embeddings": True,
        },
        mistakes=[{"norm_topk_prob": False}, {"num_experts_per_tok": 3}],
    ),
    "qwen3_moe-stacked": Recipe(
        {
            "model_type": "qwen3_moe",
            **sizes(vocabulary=261, hidden=40, ffn=56, layers=4, heads=2, key_heads=1),
            "head_dim": 48,
            "attention_bias": True,
            "num_experts": 7,
            "num_experts_per_tok": 3,
            "moe_intermediate_size": 24,
            "decoder_sparse_step": 2,
            "use_sliding_window": True,
            "sliding_window": 70,
        },
        dtype=torch.float16,
        save_options=STACKED,
        mistakes=[{"norm_topk_prob": True}, {"sliding_window": 69}],
    ),
    "granitemoe": Recipe(
        {
            "model_type": "granitemoe",
            **sizes(vocabulary=259, hidden=64, ffn=64, layers=2, heads=4, key_heads=2),
            "num_local_experts": 6,
            "num_experts_per_tok": 4,
            "embedding_multiplier": 3.0,
            "attention_multiplier": 0.18,
            "residual_multiplier": 0.6,
            "logits_scaling": 6.0,
            "tie_word_embeddings": True,
        },
        mistakes=[
            {"embedding_multiplier": 1.0},
            {"attention_multiplier": 0.25},
            {"residual_multiplier": 1.0},
            {"logits_scaling": 1.0},
            {"num_experts_per_tok": 3},
        ],
    ),
    "granitemoe-stacked": Recipe(
        {
            "model_type": "granitemoe",
            **sizes(vocabulary=260, hidden=16, ffn=8, layers=2, heads=1, key_heads=1),
            "attention_multiplier": 0.3,
        },
        dtype=torch.float32,
        save_options=STACKED,
        mistakes=[{"num_experts_per_tok": 1}],
    ),
    "gemma3_text": Recipe(
        {
            "model_type": "gemma3_text",
            **sizes(vocabulary=272, hidden=64, ffn=64, layers=3, heads=4, key_heads=1),
            "head_dim": 32,
            "query_pre_attn_scalar": 20,
            "sliding_window": 24,
            "sliding_window_pattern": 2,
            "rope_theta": 50_000.0,
            "rope_local_base_freq": 1000.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
            "final_logit_softcapping": 4.0,
            # transformers ignores it; applied, a cap this low would change everything.
            "attn_logit_softcapping": 1.0,
        },
        mistakes=[
            {"query_pre_attn_scalar": 32},
            {"sliding_window": 23},
            {"sliding_window_pattern": 3},
            {"rope_local_base_freq": 50_000.0},
            {"rope_scaling": None},
            {"final_logit_softcapping": None},
            {"hidden_activation": "silu"},
        ],
    ),
    "gemma3": Recipe(
        {
            "model_type": "gemma3",
            "text_config": {
                **sizes(vocabulary=264, hidden=24, ffn=40, layers=2, heads=2, key_heads=1),
                "sliding_window": 24,
                "sliding_window_pattern": 2,
                # The multimodal model ignores this one too.
                "final_logit_softcapping": 1.0,
            },
            "vision_config": {
                "hidden_size": 8,
                "intermediate_size": 8,
                "num_hidden_layers": 1,
                "num_attention_heads": 1,
                "image_size": 4,
                "patch_size": 2,
                "vision_use_head": False,
            },
            "mm_tokens_per_image": 4,
        },
    ),
    "gemma2": Recipe(
        {
            "model_type": "gemma2",
            **SHARED_SIZES,
            "head_dim": 16,
            "query_pre_attn_scalar": 10,
            "sliding_window": 24,
            "attn_logit_softcapping": 3.0,
        },
        dtype=torch.float16,
        mistakes=[{"attn_logit_softcapping": None}, {"query_pre_attn_scalar": 16}, {"sliding_window": 23}],
    ),
    "granite": Recipe(
        {
            "model_type": "granite",
            **SHARED_SIZES,
            "embedding_multiplier": 3.0,
            "attention_multiplier": 0.18,
            "residual_multiplier": 0.6,
            "logits_scaling": 6.0,
            "tie_word_embeddings": True,
        },
        dtype=torch.float16,
        mistakes=[
            {"embedding_multiplier": 1.0},
            {"attention_multiplier": 0.25},
            {"residual_multiplier": 1.0},
            {"logits_scaling": 1.0},
        ],
    ),
    "mistral": Recipe(
        {"model_type": "mistral", **SHARED_SIZES, "sliding_window": 24, "tie_word_embeddings": True},
        dtype=torch.float16,
        mistakes=[{"sliding_window": 25}],
    ),
    "mixtral": Recipe(
        {
            "model_type": "mixtral",
            **SHARED_SIZES,
            "intermediate_size": 16,
            "num_local_experts": 4,
            "sliding_window": 24,
            "tie_word_embeddings": True,
        },
        dtype=torch.float16,
        mistakes=[{"num_experts_per_tok": 3}, {"sliding_window": 25}, {"rope_theta": 10_000.0}],
    ),
    "smollm3": Recipe(
        {
            "model_type": "smollm3",
            **SHARED_SIZES,
            "no_rope_layer_interval": 2,
            "use_sliding_window": True,
            "sliding_window": 24,
        },
        dtype=torch.float16,
        mistakes=[
            {"no_rope_layers": [1, 1], "layer_types": ["full_attention", "sliding_attention"]},
            {"use_sliding_window": False},
            {"rope_theta": 10_000.0},
        ],
    ),
}
