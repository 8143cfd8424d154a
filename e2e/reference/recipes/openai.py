"""GPT-2 and gpt-oss."""

import torch

from .common import CHOSEN, EPSILON, EXPERT_WIDTH, EXPERTS, SHARED_SIZES, WINDOW, YARN, Recipe

RECIPES = {
    "gpt2": Recipe(
        {
            "model_type": "gpt2",
            "vocab_size": SHARED_SIZES["vocab_size"],
            "n_positions": SHARED_SIZES["max_position_embeddings"],
            "n_embd": 32,
            "n_inner": SHARED_SIZES["intermediate_size"],
            "n_layer": 2,
            "n_head": 2,
            "layer_norm_epsilon": EPSILON,
            "scale_attn_by_inverse_layer_idx": True,
        },
        dtype=torch.float32,
        mistakes=[
            {"activation_function": "silu"},
            {"layer_norm_epsilon": 1e-5},
            {"scale_attn_weights": False},
            {"scale_attn_by_inverse_layer_idx": False},
        ],
        draws={"wte.weight": (0.1, 0.3), "wpe.weight": (0.0, 0.3), "c_attn.weight": (0.0, 0.25)},
    ),
    "gpt_oss": Recipe(
        {
            "model_type": "gpt_oss",
            **SHARED_SIZES,
            "num_hidden_layers": 3,
            "intermediate_size": EXPERT_WIDTH,
            "num_local_experts": EXPERTS,
            "num_experts_per_tok": CHOSEN,
            "sliding_window": WINDOW,
            "rope_scaling": {**YARN, "truncate": False},
            "swiglu_limit": 1.5,
        },
        mistakes=[
            {"swiglu_limit": 7.0},
            {"swiglu_alpha": 1.0},
            {"sliding_window": WINDOW + 1},
            {"rope_scaling": YARN},
            {"rope_theta": 10_000.0},
            {"num_experts_per_tok": 3},
        ],
        draws={"sinks": (2.5, 1.0)},
    ),
}
