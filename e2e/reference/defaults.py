"""Writes e2e/fixtures/recorded/defaults.json: what transformers fills in for each family's missing keys.

python e2e/reference/defaults.py
"""

import json
from pathlib import Path

from recipes import RECIPES
from transformers import AutoConfig

# The one key that has no default.
REQUIRED = {"lfm2_moe": {"layer_types": ["conv", "full_attention"] * 16}}
# Their text models are never published alone, so the whole config is recorded.
WRAPPERS = {"idefics3", "qwen3_vl", "qwen3_vl_moe", "smolvlm"}

if __name__ == "__main__":
    configs = [AutoConfig.for_model(**recipe.config) for recipe in RECIPES.values()]
    configs = [config if config.model_type in WRAPPERS else config.get_text_config() for config in configs]
    lines = []
    for model_type in sorted({config.model_type for config in configs}):
        given = {"model_type": model_type, **REQUIRED.get(model_type, {})}
        filled = json.loads(AutoConfig.for_model(**given).to_json_string())
        lines.append(json.dumps({"given": given, "filled": filled}))
    (Path(__file__).parent.parent / "fixtures" / "recorded" / "defaults.json").write_text(
        "[\n" + ",\n".join(lines) + "\n]\n"
    )
