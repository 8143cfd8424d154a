"""The tiny checkpoints that see. Their text models have the shapes of those in recipes/."""

from dataclasses import dataclass, field

from recipes.common import EPSILON, SHARED_SIZES, TIED, without
from recipes.gemma import FULL, GEMMA, SLIDING
from recipes.gemma import RECIPES as GEMMA_RECIPES
from recipes.qwen import MOE, QWEN3_5, QWEN3_5_DRAWS, QWEN3_VL

from . import processors
from .processors import Family


@dataclass
class VisionRecipe:
    family: Family
    config: dict
    image_options: dict
    # What `detail: "low"` changes in the image processor.
    low_detail: dict
    processor_options: dict = field(default_factory=dict)
    # The mean and deviation of the tensors whose names end so, where the usual draw would not suit.
    draws: dict[str, tuple[float, float]] = field(default_factory=dict)


# Room for Idefics3's names of tiles.
TEXT = {"vocab_size": 303}
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
# Each channel has its own, so that mixing them up shows.
UNEVEN = {"image_mean": [0.48, 0.4, 0.56], "image_std": [0.4, 0.5, 0.6]}

# Heads of 24 are no multiple of 16, like SigLIP's 72.
SIGLIP = {
    "hidden_size": 48,
    "intermediate_size": 56,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "layer_norm_eps": EPSILON,
}


def patch_draw(name: str, inputs: int) -> dict:
    return {name: (0.0, 2 * inputs**-0.5)}


def siglip_draws(patch: int) -> dict:
    return patch_draw("patch_embedding.weight", 3 * patch**2) | {"position_embedding.weight": (0.0, 0.7)}


def idefics(model_type: str, family: Family, *, patch: int, patches: int, scale: int) -> VisionRecipe:
    tile = patch * patches
    return VisionRecipe(
        family,
        {
            "model_type": model_type,
            "text_config": {"model_type": "llama", **SHARED_SIZES, **TEXT},
            "vision_config": {**SIGLIP, "image_size": tile, "patch_size": patch},
            "scale_factor": scale,
        },
        {**HALVES, "size": {"longest_edge": 3 * tile}, "max_image_size": {"longest_edge": tile}},
        {"do_image_splitting": False},
        {"image_seq_len": (patches // scale) ** 2},
        siglip_draws(patch),
    )


def gemma4(text: dict, vision: dict, draws: dict) -> VisionRecipe:
    plain = GEMMA_RECIPES["gemma4"]
    return VisionRecipe(
        processors.GEMMA4,
        {
            "model_type": "gemma4",
            "text_config": plain.config["text_config"]
            | TEXT
            | {"vocab_size_per_layer_input": TEXT["vocab_size"]}
            | text,
            "vision_config": {
                **without(SIGLIP, "layer_norm_eps"),
                "num_key_value_heads": 2,
                "rms_norm_eps": EPSILON,
                "patch_size": 4,
                "position_embedding_size": 64,
                **vision,
            },
        },
        {"patch_size": 4, "max_soft_tokens": 140},
        {"max_soft_tokens": 70},
        {"image_seq_length": 140},
        plain.draws | {"position_embedding_table": (0.0, 0.5)} | draws,
    )


def qwen(model_type: str, text: dict, vision: dict, *, normal=HALVES, draws=None) -> VisionRecipe:
    patch = 4
    least, most = (tokens * (2 * patch) ** 2 for tokens in (32, 128))
    tied = {"tie_word_embeddings": text.get("tie_word_embeddings", False)}
    return VisionRecipe(
        processors.QWEN,
        {
            "model_type": model_type,
            **tied,
            "text_config": {**text, **TEXT, **tied, "max_position_embeddings": 1024},
            "vision_config": {
                "depth": 2,
                "hidden_size": 32,
                "intermediate_size": 56,
                "num_heads": 2,
                "patch_size": patch,
                "out_hidden_size": SHARED_SIZES["hidden_size"],
                "num_position_embeddings": 49,
                **vision,
            },
        },
        {**normal, "patch_size": patch, "size": {"shortest_edge": least, "longest_edge": most}},
        {"size": {"shortest_edge": least, "longest_edge": least}},
        draws=patch_draw("patch_embed.proj.weight", 6 * patch**2)
        | {"pos_embed.weight": (0.0, 0.7)}
        | (draws or {}),
    )


CLIPS = {
    "input_min": (-1.5, 0.2),
    "input_max": (1.5, 0.2),
    "output_min": (-1.5, 0.2),
    "output_max": (1.5, 0.2),
}

RECIPES = {
    # A patch has 588 values, which is no multiple of 8.
    "idefics3": idefics("idefics3", processors.IDEFICS3, patch=14, patches=4, scale=2),
    "smolvlm": idefics("smolvlm", processors.SMOLVLM, patch=4, patches=9, scale=3),
    "gemma3": VisionRecipe(
        processors.GEMMA3,
        {
            "model_type": "gemma3",
            # An image is longer than the window. A layer follows the full one, so that its mask shows.
            "text_config": {
                **GEMMA,
                **TEXT,
                "num_hidden_layers": 4,
                "query_pre_attn_scalar": 16,
                "sliding_window_pattern": 2,
            },
            "vision_config": {**SIGLIP, "image_size": 84, "patch_size": 6, "vision_use_head": False},
            "mm_tokens_per_image": 49,
        },
        {**HALVES, "size": {"height": 84, "width": 84}},
        {},
        {"image_seq_length": 49},
        siglip_draws(6),
    ),
    "gemma4": gemma4({}, {"hidden_size": 32, "head_dim": 16, "use_clipped_linears": True}, CLIPS),
    "gemma4-bidirectional": gemma4(
        {
            "use_bidirectional_attention": "vision",
            "num_hidden_layers": 4,
            "layer_types": [SLIDING, FULL] * 2,
            "num_kv_shared_layers": 0,
            "use_double_wide_mlp": False,
            "hidden_size_per_layer_input": 0,
            "attention_k_eq_v": True,
        },
        {"head_dim": 24, "standardize": True},
        {"std_bias": (0.0, 4.0), "std_scale": (0.2, 0.08)},
    ),
    "qwen3_5": qwen("qwen3_5", QWEN3_5 | TIED, {}, draws=QWEN3_5_DRAWS),
    "qwen3_5_moe": qwen(
        "qwen3_5_moe",
        without(QWEN3_5, "intermediate_size")
        | MOE
        | {"shared_expert_intermediate_size": SHARED_SIZES["intermediate_size"]},
        {},
        # Quiet experts: the recurrent state carries a near tie's effect to every later token.
        draws=QWEN3_5_DRAWS | {"experts.down_proj": (0.0, 0.05)},
    ),
    "qwen3_vl": qwen(
        "qwen3_vl",
        QWEN3_VL | TIED | {"num_hidden_layers": 3},
        {"depth": 3, "hidden_size": 24, "num_heads": 1, "deepstack_visual_indexes": [0, 1]},
        normal=UNEVEN,
    ),
    "qwen3_vl_moe": qwen(
        "qwen3_vl_moe",
        QWEN3_VL | MOE,
        {"hidden_size": 48, "intermediate_size": 16, "deepstack_visual_indexes": [0]},
    ),
}
