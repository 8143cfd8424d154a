"""What the recipes share.

A software GPU compiles a pipeline for each distinct size, epsilon, window, scale and storage type, and that
is most of a test run. So a recipe departs from these values only where its family leaves no choice.
"""

from dataclasses import dataclass, field

import torch


@dataclass
class Recipe:
    config: dict
    dtype: torch.dtype = torch.float16
    save_options: dict = field(default_factory=dict)
    # Changes to the text model's config that must each move the logits, or the fixture would not test them.
    mistakes: list[dict] = field(default_factory=list)
    # The mean and deviation of the tensors whose names end so, where the usual draw would not suit.
    draws: dict[str, tuple[float, float]] = field(default_factory=dict)


# Large enough to move the logits.
EPSILON = 0.03
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
WINDOW = 24
EXPERTS, CHOSEN, EXPERT_WIDTH = 5, 2, 16

# No two widths are equal, so none can stand in for another, and each leaves a ragged edge in every tile.
SHARED_SIZES = {
    "vocab_size": 263,
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 512,
    "rms_norm_eps": EPSILON,
}

# The same projections, cut into heads that are long enough to be rotated in part.
LONG_HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32}


def without(config: dict, *keys: str) -> dict:
    return {key: value for key, value in config.items() if key not in keys}


# Only widths that are multiples of 64 can be quantised. Here the head size is left to be inferred.
QUANTISABLE_SIZES = without(SHARED_SIZES, "head_dim") | {"hidden_size": 64, "intermediate_size": 64}

TIED = {"tie_word_embeddings": True}
STACKED = {"save_original_format": False}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
