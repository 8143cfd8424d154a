"""Gemma 2, 3 and 4."""

from .common import CHOSEN, EXPERT_WIDTH, EXPERTS, SHARED_SIZES, VISION, WINDOW, Recipe

SLIDING, FULL = "sliding_attention", "full_attention"
GEMMA = {**SHARED_SIZES, "sliding_window": WINDOW}
CAPPED = {"final_logit_softcapping": 4.0}

GEMMA4 = {
    "model_type": "gemma4_text",
    **GEMMA,
    **CAPPED,
    "global_head_dim": 32,
    "vocab_size_per_layer_input": SHARED_SIZES["vocab_size"],
}
GEMMA4_ROPES = {
    SLIDING: {"rope_type": "default", "rope_theta": 10_000.0},
    FULL: {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1000.0},
}
# Gemma 4 leaves the scale of its scores, and of its routers' logits, to be learned.
GEMMA4_DRAWS = {"k_norm.weight": (0.25, 0.08), "router.scale": (5.0, 1.5)}
POST_NORMS = ["post_attention_layernorm", "post_feedforward_layernorm", "post_per_layer_input_norm"]

RECIPES = {
    "gemma2": Recipe(
        {
            "model_type": "gemma2",
            **GEMMA,
            **CAPPED,
            "query_pre_attn_scalar": 10,
            "attn_logit_softcapping": 3.0,
        },
        mistakes=[
            {"attn_logit_softcapping": None},
            {"query_pre_attn_scalar": 16},
            {"sliding_window": WINDOW - 1},
        ],
    ),
    "gemma3_text": Recipe(
        {
            "model_type": "gemma3_text",
            **GEMMA,
            **CAPPED,
            "num_hidden_layers": 3,
            "query_pre_attn_scalar": 16,
            "sliding_window_pattern": 2,
            "rope_theta": 50_000.0,
            "rope_local_base_freq": 1000.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
            # transformers ignores it; applied, a cap this low would change everything.
            "attn_logit_softcapping": 1.0,
        },
        mistakes=[
            {"query_pre_attn_scalar": 32},
            {"sliding_window": WINDOW - 1},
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
            # The multimodal model ignores the cap on the logits too.
            "text_config": {**GEMMA, **CAPPED, "query_pre_attn_scalar": 16, "sliding_window_pattern": 2},
            "vision_config": {**VISION, "image_size": 4, "patch_size": 2, "vision_use_head": False},
            "mm_tokens_per_image": 4,
        },
    ),
    "gemma4": Recipe(
        {
            "model_type": "gemma4",
            "text_config": {
                **GEMMA4,
                # Two sliding layers have keys, so that borrowing the wrong one's would show.
                "num_hidden_layers": 5,
                "layer_types": [SLIDING, FULL, SLIDING, SLIDING, FULL],
                "num_kv_shared_layers": 2,
                "use_double_wide_mlp": True,
                "hidden_size_per_layer_input": 8,
                "rope_parameters": GEMMA4_ROPES,
                # Ignored without `attention_k_eq_v`.
                "num_global_key_value_heads": 1,
            },
            "vision_config": {
                **VISION,
                "num_key_value_heads": 1,
                "head_dim": 8,
                "patch_size": 2,
                "position_embedding_size": 4,
            },
        },
        mistakes=[
            {"sliding_window": WINDOW + 1},
            {"final_logit_softcapping": None},
            {"rope_parameters": None},
            {"rope_parameters": {**GEMMA4_ROPES, FULL: {**GEMMA4_ROPES[FULL], "partial_rotary_factor": 0.5}}},
            {"rms_norm_eps": 1e-6},
        ],
        # At full gain, fifteen blocks that each normalise their output would magnify rounding several times.
        draws=GEMMA4_DRAWS | {f"{name}.weight": (0.5, 0.15) for name in POST_NORMS},
    ),
    "gemma4_text": Recipe(
        {
            **GEMMA4,
            "num_hidden_layers": 3,
            # transformers makes the last layer a full one, whatever the list says.
            "layer_types": [FULL, SLIDING, SLIDING],
            "use_bidirectional_attention": "vision",
            "hidden_size_per_layer_input": 0,
            "attention_k_eq_v": True,
            "num_global_key_value_heads": 1,
            "enable_moe_block": True,
            "num_experts": EXPERTS,
            "top_k_experts": CHOSEN,
            "moe_intermediate_size": EXPERT_WIDTH,
        },
        mistakes=[{"top_k_experts": 3}, {"hidden_activation": "silu"}, {"sliding_window": WINDOW + 1}],
        draws=GEMMA4_DRAWS,
    ),
}
