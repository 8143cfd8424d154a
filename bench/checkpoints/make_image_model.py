"""make_image_model.py SOURCE FOLDER: SmolVLM with random weights, from a folder of its JSON files alone."""

import json
import re
import shutil
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForImageTextToText


def main(source, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for file in source.glob("*.json"):
        shutil.copy(file, folder)
    torch.manual_seed(0)
    weights = AutoModelForImageTextToText.from_config(AutoConfig.from_pretrained(folder)).state_dict()
    # Only whole words can win, so a reply never ends early, and its text gives the same tokens again.
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    is_word = torch.zeros(len(weights["lm_head.weight"]), 1)
    is_word[[token for text, token in vocabulary.items() if re.fullmatch("Ġ[a-z]{2,4}", text)]] = 1
    weights["lm_head.weight"] = weights["lm_head.weight"] * is_word
    tensors = {name: weight.to(torch.bfloat16).contiguous() for name, weight in weights.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
