"""Qwen2, Qwen3, Qwen3-VL and Qwen3.5."""

from .common import (
    CHOSEN,
    EXPERT_WIDTH,
    EXPERTS,
    LONG_HEADS,
    SHARED_SIZES,
    STACKED,
    TIED,
    WINDOW,
    YARN,
    Recipe,
    without,
)

MOE = {"num_experts": EXPERTS, "num_experts_per_tok": CHOSEN, "moe_intermediate_size": EXPERT_WIDTH}

VISION = {
    "depth": 1,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_heads": 1,
    "patch_size": 2,
    "out_hidden_size": 24,
    "num_position_embeddings": 4,
}
QWEN3_VL = {
    **SHARED_SIZES,
    "rope_theta": 1000.0,
    "rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2], "mrope_interleaved": True},
}
QWEN3_VL_VISION = {**VISION, "deepstack_visual_indexes": [0]}

QWEN3_5_ROPE = {
    "rope_type": "default",
    "rope_theta": 1000.0,
    "partial_rotary_factor": 0.5,
    "mrope_section": [3, 3, 2],
    "mrope_interleaved": True,
}
# Prefill stops at the last layer's state, so each kind of layer has another after it.
QWEN3_5 = {
    **SHARED_SIZES,
    **LONG_HEADS,
    "num_hidden_layers": 3,
    "full_attention_interval": 2,
    "rope_parameters": QWEN3_5_ROPE,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
}
QWEN3_5_MISTAKES = [
    {"rope_parameters": {**QWEN3_5_ROPE, "partial_rotary_factor": 1.0}},
    {"rope_parameters": {**QWEN3_5_ROPE, "rope_theta": 10_000.0}},
    {"rms_norm_eps": 1e-6},
]
# Slow decay, so that a state that was lost at the edge of a chunk still shows many tokens later.
# A quiet output, since the delta net normalises its result, rounding errors and all, however small it is.
QWEN3_5_DRAWS = {"A_log": (-3.5, 1.0), "dt_bias": (0.0, 1.0), "out_proj.weight": (0.0, 0.04)}

RECIPES = {
    "qwen2": Recipe(
        {
            "model_type": "qwen2",
            **SHARED_SIZES,
            **TIED,
            "num_hidden_layers": 3,
            "rope_scaling": YARN,
            "use_sliding_window": True,
            "sliding_window": WINDOW,
            "max_window_layers": 1,
        },
        mistakes=[
            {"sliding_window": WINDOW + 1},
            {"max_window_layers": 2},
            {"rope_scaling": {**YARN, "attention_factor": 1.0}},
            {"rope_scaling": {**YARN, "truncate": False}},
        ],
    ),
    "qwen3": Recipe(
        {
            "model_type": "qwen3",
            **SHARED_SIZES,
            "rope_theta": 1_000_000.0,
            "sliding_window": WINDOW,
            "max_window_layers": 0,
        },
        mistakes=[{"use_sliding_window": True}, {"rope_theta": 10_000.0}],
    ),
    "qwen3_moe": Recipe(
        {
            "model_type": "qwen3_moe",
            **SHARED_SIZES,
            **MOE,
            **TIED,
            "num_hidden_layers": 3,
            "norm_topk_prob": True,
            "mlp_only_layers": [1],
        },
        mistakes=[{"norm_topk_prob": False}, {"num_experts_per_tok": 3}],
    ),
    "qwen3_moe-stacked": Recipe(
        {
            "model_type": "qwen3_moe",
            **SHARED_SIZES,
            **MOE,
            "num_hidden_layers": 4,
            "attention_bias": True,
            "decoder_sparse_step": 2,
            "use_sliding_window": True,
            "sliding_window": WINDOW,
        },
        save_options=STACKED,
        mistakes=[{"norm_topk_prob": True}, {"sliding_window": WINDOW - 1}],
    ),
    "qwen3_vl": Recipe(
        {"model_type": "qwen3_vl", **TIED, "text_config": QWEN3_VL | TIED, "vision_config": QWEN3_VL_VISION},
        mistakes=[{"rope_theta": 500_000.0}],
    ),
    "qwen3_vl_moe": Recipe(
        {
            "model_type": "qwen3_vl_moe",
            # transformers renormalises the chosen experts' weights, whatever this says.
            "text_config": {**QWEN3_VL, **MOE, "norm_topk_prob": False, "mlp_only_layers": [1]},
            "vision_config": QWEN3_VL_VISION,
        },
        mistakes=[{"num_experts_per_tok": 3}],
    ),
    "qwen3_5": Recipe(
        {
            "model_type": "qwen3_5",
            **TIED,
            "text_config": {"model_type": "qwen3_5_text", **QWEN3_5, **TIED},
            "vision_config": VISION,
        },
        mistakes=QWEN3_5_MISTAKES,
        draws=QWEN3_5_DRAWS,
    ),
    "qwen3_5_moe_text": Recipe(
        {
            "model_type": "qwen3_5_moe_text",
            **without(QWEN3_5, "intermediate_size"),
            **MOE,
            "shared_expert_intermediate_size": SHARED_SIZES["intermediate_size"],
        },
        mistakes=[*QWEN3_5_MISTAKES, {"num_experts_per_tok": 3}],
        draws=QWEN3_5_DRAWS,
    ),
}
