"""Writes e2e/fixtures/recorded/rope.json: transformers' rotary frequencies for published models.

python e2e/reference/rope.py
"""

import copy
import json
from pathlib import Path

from transformers import LlamaConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding


def case(head_dim, theta, **scaling):
    return {
        "head_dim": head_dim,
        "max_position_embeddings": 131_072,
        "rope_theta": theta,
        "rope_scaling": scaling or None,
    }


def yarn(head_dim, theta, factor, trained, **options):
    return case(
        head_dim, theta, type="yarn", factor=factor, original_max_position_embeddings=trained, **options
    )


LLAMA3 = {
    "rope_type": "llama3",
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}


def longrope(pairs, **options):
    short, long = ([round(1 + slope * pair, 2) for pair in range(pairs)] for slope in (0.03, 1.3))
    trained = {"original_max_position_embeddings": 4096}
    return {"type": "longrope", "short_factor": short, "long_factor": long, **trained, **options}


CASES = {
    "default": case(128, 1_000_000.0),
    "default, with a head size that is no power of two": case(96, 10_000.0),
    "linear": case(256, 1_000_000.0, rope_type="linear", factor=6.0),
    "llama3, factor 8": case(128, 500_000.0, factor=8.0, **LLAMA3),
    "llama3, factor 32": case(64, 500_000.0, factor=32.0, **LLAMA3),
    "yarn": yarn(128, 1_000_000.0, 4.0, 32_768),
    "yarn, not truncated": yarn(64, 150_000.0, 32.0, 4096, truncate=False),
    "yarn, with its factor implied": yarn(64, 10_000.0, None, 20_000),
    "yarn, with mscale": yarn(64, 10_000.0, 40.0, 4096, mscale=1.0, mscale_all_dim=0.707),
    "yarn, with a zero mscale": yarn(64, 10_000.0, 40.0, 4096, mscale=0.707, mscale_all_dim=0),
    "yarn, with its own bounds and magnitude": yarn(
        64, 10_000.0, 8.0, 4096, beta_fast=16, beta_slow=2, attention_factor=1.5
    ),
    "yarn, with no trained length": case(64, 10_000.0, type="yarn", factor=2.0),
    "yarn, with the trained length outside": {
        **yarn(64, 10_000.0, 2.0, 4096),
        "original_max_position_embeddings": 1024,
    },
    "yarn, on a part of the head": yarn(256, 10_000_000.0, 4.0, 32_768, partial_rotary_factor=0.25),
    "longrope": case(96, 10_000.0, **longrope(48)),
    "longrope, on a part of the head": case(128, 10_000.0, **longrope(48, partial_rotary_factor=0.75)),
    "longrope, with its own factor": case(32, 10_000.0, **longrope(16, factor=4.0)),
    "proportional": case(512, 1_000_000.0, rope_type="proportional", partial_rotary_factor=0.25),
    "proportional, slowed": case(
        64, 10_000.0, rope_type="proportional", partial_rotary_factor=0.5, factor=3.0
    ),
}

if __name__ == "__main__":
    lines = []
    for name, config in CASES.items():
        rotary = LlamaRotaryEmbedding(LlamaConfig(**copy.deepcopy(config)))
        rope = {"frequencies": rotary.inv_freq.tolist(), "magnitude": rotary.attention_scaling}
        if rotary.rope_type == "longrope":
            after = rotary.config.rope_parameters["original_max_position_embeddings"]
            frequencies, _ = ROPE_INIT_FUNCTIONS["longrope"](rotary.config, seq_len=after + 1)
            rope["long"] = {"after": after, "frequencies": frequencies.tolist()}
        lines.append(json.dumps({"name": name, "config": config, "rope": rope}))
    (Path(__file__).parent.parent / "fixtures" / "recorded" / "rope.json").write_text(
        "[\n" + ",\n".join(lines) + "\n]\n"
    )
