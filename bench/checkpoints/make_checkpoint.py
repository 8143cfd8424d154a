"""make_checkpoint.py SHAPE FOLDER: a random-weight checkpoint, with transformers' logits for it."""

import json
import sys
from pathlib import Path

import torch
import vocabulary
from parts import write_parts
from reference import PROMPT_TOKENS, load_model, reference_logits
from weights import Weights

DISTINCT_LAYERS = 3


def draw(config):
    """The tensors outside the layers, each layer's own norms, and the matrices that layers take in turn."""
    torch.manual_seed(0)
    weights = Weights(config)

    def on_cpu(tensors):
        return {name: tensor.cpu() for name, tensor in tensors.items()}

    norms = [on_cpu(weights.layer_norms()) for _ in range(config["num_hidden_layers"])]
    pool = [on_cpu(weights.layer_matrices()) for _ in range(DISTINCT_LAYERS)]
    return on_cpu(weights.outside_layers()), norms, pool


def main(shape, folder):
    config = json.loads((Path(__file__).parent.parent / "shapes.json").read_text())[shape]
    end_token = config["vocab_size"] - 1
    special = {"bos_token_id": end_token, "eos_token_id": end_token, "pad_token_id": end_token}
    outside, norms, pool = draw(config)

    entries = [("outside.bin", "", outside)]
    for layer, tensors in enumerate(norms):
        prefix, turn = f"model.layers.{layer}.", layer % len(pool)
        entries += [(f"norms-{layer}.bin", prefix, tensors), (f"matrices-{turn}.bin", prefix, pool[turn])]
    write_parts(folder, entries)

    ids, logits = reference_logits(load_model(config, outside, norms, pool))
    logits.numpy().tofile(folder / "reference.f32")
    files = {
        "config.json": config | special | {"torch_dtype": "bfloat16"},
        "generation_config.json": special,
        "tokenizer.json": vocabulary.tokenizer_json(config["vocab_size"]),
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": vocabulary.END,
            "chat_template": "{{ messages | map(attribute='content') | join(eos_token) }}",
        },
        "reference.json": {"ids": ids, "promptTokens": PROMPT_TOKENS},
    }
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
