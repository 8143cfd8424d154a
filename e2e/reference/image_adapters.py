"""Writes OUT/<name>/ for each checkpoint of e2e/images/fixtures: a LoRA of all its linears, and PEFT's reply.

    python e2e/reference/image_adapters.py OUT [name ...]

reference.json and high.bin are as images.py writes them.
"""

import copy
import itertools
import json
import re
import sys
from pathlib import Path

import images
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from tiny import LEAST_VISIBLE_ERROR
from vision.recipes import RECIPES, VisionRecipe

ENCODER = re.compile("vision|visual|connector")


def inputs_of(recipe: VisionRecipe):
    pictures = [Image.open(images.FIXTURES / name) for name in images.image_names(images.MESSAGES)]
    return images.encode(images.processor_of(recipe), images.MESSAGES, pictures, {})


def write_reference(folder: Path, inputs, reply: torch.Tensor, logits: torch.Tensor) -> None:
    high = {"promptIds": inputs["input_ids"][0].tolist(), "replyIds": reply.tolist()}
    (folder / "reference.json").write_text(json.dumps({"messages": images.MESSAGES, "high": high}) + "\n")
    (folder / "high.bin").write_bytes(logits.numpy().astype("<f4").tobytes())


def merged(adapted, is_left_out=lambda name: False):
    model = copy.deepcopy(adapted)
    for name, weight in model.named_parameters():
        if "lora_B" in name and is_left_out(name):
            weight.zero_()
    return model.merge_and_unload()


@torch.no_grad()
def write_adapter(folder: Path, base, inputs) -> None:
    linears = [name for name, module in base.named_modules() if isinstance(module, torch.nn.Linear)]
    targets = [name for name in linears if ENCODER.search(name) or name.endswith("q_proj")]
    for seed in itertools.count():
        torch.manual_seed(seed)
        adapted = get_peft_model(copy.deepcopy(base), LoraConfig(r=2, lora_alpha=4, target_modules=targets))
        for name, weight in adapted.named_parameters():
            if "lora_B" in name:
                weight.normal_(0, 0.2)
        model = merged(adapted)
        reply, logits = images.greedy(model, inputs, images.REPLY_TOKENS)
        if images.is_decisive(model, inputs, reply, logits):
            break
        assert seed < 300, f"No seed gives {folder.name} a reply that rounding leaves alone."
    error = images.error_of(images.forced(merged(adapted, ENCODER.search), inputs, reply), logits)
    assert error > LEAST_VISIBLE_ERROR, f"{folder.name} would hide an encoder that is not adapted."
    adapted.peft_config["default"].base_model_name_or_path = None
    adapted.save_pretrained(folder)
    (folder / "README.md").unlink(missing_ok=True)
    write_reference(folder, inputs, reply, logits)


if __name__ == "__main__":
    for name in sys.argv[2:] or RECIPES:
        write_adapter(Path(sys.argv[1]) / name, images.load(images.FIXTURES / name), inputs_of(RECIPES[name]))
