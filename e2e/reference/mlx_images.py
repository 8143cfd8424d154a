"""mlx-vlm's side of e2e/images/mlx.large.test.ts.

    python e2e/reference/mlx_images.py <folder> [name ...]

Writes <name>/text and <name>/whole into the folder: mlx-vlm's four-bit conversions of a recipe of images.py,
widened until its matrices are quantised. `text` is the converter's default, which leaves the image encoder
alone; in `whole` the encoder is quantised too. The references are as images.py writes them, at low detail,
from transformers on the dequantised weights.
"""

import copy
import functools
import json
import shutil
import sys
from pathlib import Path

import mlx.core as mx
import numpy as np
import torch
from images import load, write_checkpoint, write_fixture
from mlx.utils import tree_flatten
from mlx_vlm.convert import convert
from mlx_vlm.utils import load_model
from safetensors.torch import load_file, save_file
from transformers.utils import logging
from vision.recipes import RECIPES, VisionRecipe

GROUP = 64
WIDTHS = [
    "hidden_size",
    "out_hidden_size",
    "intermediate_size",
    "moe_intermediate_size",
    "shared_expert_intermediate_size",
]


def widened(recipe: VisionRecipe) -> VisionRecipe:
    recipe = copy.deepcopy(recipe)
    text, vision = recipe.config["text_config"], recipe.config["vision_config"]
    for config in (text, vision):
        config |= {key: GROUP for key in WIDTHS if key in config}
    if "head_dim" in vision:
        vision["head_dim"] = GROUP // vision["num_attention_heads"]
    if "num_experts" in text:
        # transformers tells the layout of stacked experts by their shape, so they must not be square.
        text["moe_intermediate_size"] = 2 * GROUP
        # No router can then be near a tie.
        text["num_experts_per_tok"] = text["num_experts"]
    if text.get("hidden_size_per_layer_input"):
        text["hidden_size_per_layer_input"] = GROUP
    return recipe


def as_released(folder: Path, recipe: VisionRecipe) -> None:
    """mlx-vlm takes a family only in the form of its releases, which transformers does not always save."""
    config = json.loads((folder / "config.json").read_text())
    text = config["text_config"]
    text |= {key: value for key, value in recipe.config["text_config"].items() if key not in text}
    text.setdefault("rope_theta", text["rope_parameters"].get("rope_theta", 1e4))
    if config["model_type"].startswith("qwen"):
        config["vision_config"]["model_type"] = config["model_type"]
    if "mm_tokens_per_image" in config:
        text["mm_tokens_per_image"] = config["mm_tokens_per_image"]
    (folder / "config.json").write_text(json.dumps(config))

    tensors = load_file(folder / "model.safetensors")
    if config["model_type"] == "gemma3":
        tensors = {
            name.replace("vision_tower.", "vision_tower.vision_model.").replace(
                "vision_model.vision_model.", "vision_model."
            ): tensor
            for name, tensor in tensors.items()
        }
    if config["model_type"].startswith("qwen3_5"):
        # The converter adds one to these in 16 bits, which must lose nothing.
        tensors |= {name: tensor + 1 - 1 for name, tensor in tensors.items() if name.endswith("norm.weight")}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def to_torch(array: mx.array) -> torch.Tensor:
    return torch.from_numpy(np.array(array.astype(mx.float32)))


def dequantized(original: Path, converted: Path):
    """transformers' model with the converted matrices, which are matched by value and not by name."""
    model = load(original)
    places = {}
    for name, tensor in model.state_dict().items():
        for part in tensor.chunk(2, 1) if name.endswith("gate_up_proj") else [tensor]:
            places[part.contiguous().numpy().tobytes()] = part
    before = dict(tree_flatten(load_model(original).parameters()))
    for name, module in load_model(converted).named_modules():
        if "scales" in module:
            scales, biases = (module[key].astype(mx.float32) for key in ("scales", "biases"))
            values = mx.dequantize(module.weight, scales, biases, module.group_size, module.bits)
            places[to_torch(before[f"{name}.weight"]).numpy().tobytes()].copy_(to_torch(values))
    return model


def write_converted(predicate, folder: Path, recipe: VisionRecipe, seed: int):
    original = folder.with_name("original")
    write_checkpoint(original, recipe, seed)
    as_released(original, recipe)
    shutil.rmtree(folder, ignore_errors=True)
    convert(str(original), str(folder), quantize=True, quant_predicate=predicate)
    return dequantized(original, folder)


if __name__ == "__main__":
    logging.disable_progress_bar()
    target, *names = sys.argv[1:]
    for name in names or RECIPES:
        for part, predicate in {"text": None, "whole": lambda *_, **__: True}.items():
            write = functools.partial(write_converted, predicate)
            write_fixture(Path(target) / name / part, widened(RECIPES[name]), write, ["low"])
