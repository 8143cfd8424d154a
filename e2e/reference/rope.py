"""Writes e2e/fixtures/recorded/rope.json: transformers' rotary frequencies for published models.

python e2e/reference/rope.py
"""

import copy
import json
from pathlib import Path

from transformers import LlamaConfig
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
}

if __name__ == "__main__":
    lines = []
    for name, config in CASES.items():
        rotary = LlamaRotaryEmbedding(LlamaConfig(**copy.deepcopy(config)))
        rope = {"frequencies": rotary.inv_freq.tolist(), "magnitude": rotary.attention_scaling}
        lines.append(json.dumps({"name": name, "config": config, "rope": rope}))
    (Path(__file__).parent.parent / "fixtures" / "recorded" / "rope.json").write_text(
        "[\n" + ",\n".join(lines) + "\n]\n"
    )
