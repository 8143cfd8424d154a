"""Liquid's models, which mix short convolutions with attention."""

from .common import CHOSEN, EPSILON, EXPERT_WIDTH, EXPERTS, SHARED_SIZES, WINDOW, Recipe, without

LFM = {**without(SHARED_SIZES, "rms_norm_eps"), "norm_eps": EPSILON, "num_hidden_layers": 3}
LFM3_ROPES = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 10_000.0},
    "full_attention": {"rope_type": "proportional", "rope_theta": 1000.0, "partial_rotary_factor": 0.5},
}

RECIPES = {
    "lfm2": Recipe(
        {
            "model_type": "lfm2",
            **without(LFM, "intermediate_size"),
            # Two thirds of this, times the multiplier and rounded up, is the width that the others have.
            "block_ff_dim": 40,
            "block_ffn_dim_multiplier": 1.3,
            "block_multiple_of": 8,
            "full_attn_idxs": [1],
            "conv_bias": True,
            "tie_embedding": False,
        },
        mistakes=[{"norm_eps": 1e-5}, {"rope_theta": 10_000.0}],
    ),
    "lfm2_moe": Recipe(
        {
            "model_type": "lfm2_moe",
            **LFM,
            "layer_types": ["conv", "full_attention", "conv"],
            "num_dense_layers": 1,
            "num_experts": EXPERTS,
            "num_experts_per_tok": CHOSEN,
            "moe_intermediate_size": EXPERT_WIDTH,
            "routed_scaling_factor": 1.5,
        },
        mistakes=[{"norm_topk_prob": False}, {"routed_scaling_factor": 1.0}, {"num_experts_per_tok": 3}],
    ),
    "lfm3": Recipe(
        {
            "model_type": "lfm3",
            **LFM,
            "num_hidden_layers": 4,
            "layer_types": ["conv", "sliding_attention", "full_attention", "conv"],
            "sliding_window": WINDOW,
            "rope_parameters": LFM3_ROPES,
        },
        mistakes=[
            {"sliding_window": WINDOW + 1},
            {"rope_parameters": None},
            {"use_attention_gate": False},
            {"use_sandwich_norm": False},
        ],
    ),
}
