"""Llama and its near relatives."""

import torch

from .common import (
    CHOSEN,
    EXPERT_WIDTH,
    EXPERTS,
    LONG_HEADS,
    QUANTISABLE_SIZES,
    SHARED_SIZES,
    STACKED,
    TIED,
    VISION,
    WINDOW,
    Recipe,
)

LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
MINISTRAL_ROPE = {
    "type": "yarn",
    "rope_theta": 1_000_000.0,
    "factor": 16.0,
    "original_max_position_embeddings": 32,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "llama_4_scaling_beta": 0.2,
}
LONGROPE = {
    "type": "longrope",
    "short_factor": [1.0, 1.1, 1.2, 1.3, 1.5, 1.7, 2.0, 2.5],
    "long_factor": [1.2, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 9.0],
}
GRANITE_SCALES = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.18,
    "residual_multiplier": 0.6,
    "logits_scaling": 6.0,
}
GRANITE_MISTAKES = [
    {"embedding_multiplier": 1.0},
    {"attention_multiplier": 0.25},
    {"residual_multiplier": 1.0},
    {"logits_scaling": 1.0},
]
LOCAL_EXPERTS = {"intermediate_size": EXPERT_WIDTH, "num_local_experts": EXPERTS}
MINISTRAL = {"model_type": "ministral3", **SHARED_SIZES, "rope_parameters": MINISTRAL_ROPE}
IDEFICS = {
    "text_config": {"model_type": "llama", **SHARED_SIZES, "rope_theta": 100_000.0},
    "vision_config": {**VISION, "image_size": 4, "patch_size": 2},
    "pad_token_id": 256,
}

RECIPES = {
    "llama": Recipe(
        {"model_type": "llama", **QUANTISABLE_SIZES, **TIED, "rope_theta": 500_000.0, "rope_scaling": LLAMA3},
        dtype=torch.bfloat16,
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
            **SHARED_SIZES,
            "rope_scaling": {"type": "linear", "factor": 2.0},
            "attention_bias": True,
            "mlp_bias": True,
        },
        save_options={"max_shard_size": "20KB"},
        mistakes=[{"rope_scaling": None}, {"rms_norm_eps": 1e-6}],
    ),
    "smollm3": Recipe(
        {
            "model_type": "smollm3",
            **SHARED_SIZES,
            "no_rope_layer_interval": 2,
            "use_sliding_window": True,
            "sliding_window": WINDOW,
        },
        mistakes=[
            {"no_rope_layers": [1, 1], "layer_types": ["full_attention", "sliding_attention"]},
            {"use_sliding_window": False},
            {"rope_theta": 10_000.0},
        ],
    ),
    "mistral": Recipe(
        {"model_type": "mistral", **SHARED_SIZES, **TIED, "sliding_window": WINDOW},
        mistakes=[{"sliding_window": WINDOW + 1}],
    ),
    "mixtral": Recipe(
        {"model_type": "mixtral", **SHARED_SIZES, **LOCAL_EXPERTS, **TIED, "sliding_window": WINDOW},
        mistakes=[{"num_experts_per_tok": 3}, {"sliding_window": WINDOW + 1}, {"rope_theta": 10_000.0}],
    ),
    "ministral3": Recipe(
        MINISTRAL,
        mistakes=[
            {"rope_parameters": {**MINISTRAL_ROPE, "llama_4_scaling_beta": 0.1}},
            {"rope_parameters": {**MINISTRAL_ROPE, "mscale_all_dim": None}},
            {"rope_parameters": {**MINISTRAL_ROPE, "factor": 4.0}},
        ],
    ),
    "idefics3": Recipe({"model_type": "idefics3", **IDEFICS}, mistakes=[{"rope_theta": 10_000.0}]),
    "smolvlm": Recipe({"model_type": "smolvlm", **IDEFICS}, mistakes=[{"rms_norm_eps": 1e-5}]),
    "mistral3": Recipe(
        {
            "model_type": "mistral3",
            "text_config": MINISTRAL,
            "vision_config": {"model_type": "pixtral", **VISION, "image_size": 4, "patch_size": 2},
        },
        mistakes=[{"rope_parameters": {**MINISTRAL_ROPE, "llama_4_scaling_beta": 0.1}}],
    ),
    "phi3": Recipe(
        {
            "model_type": "phi3",
            **SHARED_SIZES,
            **LONG_HEADS,
            # transformers counts the factors by `hidden_size / heads`, whatever `head_dim` says.
            "hidden_size": 64,
            "intermediate_size": 64,
            **TIED,
            "original_max_position_embeddings": 64,
            "partial_rotary_factor": 0.5,
            "rope_scaling": LONGROPE,
        },
        dtype=torch.bfloat16,
        mistakes=[
            {"rope_scaling": {**LONGROPE, "short_factor": LONGROPE["long_factor"]}},
            {"rope_scaling": {**LONGROPE, "long_factor": LONGROPE["short_factor"]}},
            {"rope_scaling": {**LONGROPE, "attention_factor": 1.0}},
            {"original_max_position_embeddings": 63},
            {"sliding_window": WINDOW},
        ],
    ),
    "olmoe": Recipe(
        {
            "model_type": "olmoe",
            # Its norms on the queries and keys require that the heads add up to the hidden size.
            **QUANTISABLE_SIZES,
            **TIED,
            "intermediate_size": EXPERT_WIDTH,
            "num_experts": 6,
            "num_experts_per_tok": CHOSEN,
            "clip_qkv": 1.5,
        },
        dtype=torch.bfloat16,
        mistakes=[{"clip_qkv": None}, {"norm_topk_prob": True}, {"num_experts_per_tok": 3}],
    ),
    "granite": Recipe(
        {"model_type": "granite", **SHARED_SIZES, **GRANITE_SCALES, **TIED}, mistakes=GRANITE_MISTAKES
    ),
    "granitemoe": Recipe(
        {
            "model_type": "granitemoe",
            **QUANTISABLE_SIZES,
            **GRANITE_SCALES,
            **TIED,
            "num_local_experts": 6,
            "num_experts_per_tok": 4,
        },
        dtype=torch.bfloat16,
        mistakes=[*GRANITE_MISTAKES, {"num_experts_per_tok": 3}],
    ),
    "granitemoe-stacked": Recipe(
        {"model_type": "granitemoe", **SHARED_SIZES, **LOCAL_EXPERTS, "attention_multiplier": 0.18},
        save_options=STACKED,
        mistakes=[{"num_experts_per_tok": 1}],
    ),
}
