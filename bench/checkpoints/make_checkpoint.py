"""make_checkpoint.py SHAPE FOLDER: a random-weight checkpoint, with transformers' logits for it."""

import json
import sys
from collections import Counter
from pathlib import Path

import torch
import vocabulary
from families import draw_layer, draw_outside_layers
from parts import write_parts
from reference import PROMPT_TOKENS, load_model, reference_logits
from weights import Weights

DISTINCT_LAYERS = 3


def draw(config):
    """The tensors outside the layers, the sets of matrices, and for each layer its vectors and its set."""
    torch.manual_seed(0)
    weights = Weights(config)

    def on_cpu(tensors):
        return {name: tensor.cpu() for name, tensor in tensors.items()}

    pool, places, seen, layers = [], {}, Counter(), []
    for layer in [draw_layer(weights, index) for index in range(config["num_hidden_layers"])]:
        turn = (layer.kind, seen[layer.kind] % DISTINCT_LAYERS)
        seen[layer.kind] += 1
        if turn not in places:
            places[turn] = len(pool)
            pool.append(on_cpu(layer.draw_matrices()))
        layers.append((on_cpu(layer.vectors), places[turn]))
    return on_cpu(draw_outside_layers(weights)), pool, layers


def main(shape, folder):
    config = json.loads((Path(__file__).parent.parent / "shapes.json").read_text())[shape]
    end_token = config["vocab_size"] - 1
    special = {"bos_token_id": end_token, "eos_token_id": end_token, "pad_token_id": end_token}
    outside, pool, layers = draw(config)

    entries = [("outside.bin", "", outside)]
    for index, (vectors, place) in enumerate(layers):
        prefix = f"model.layers.{index}."
        entries += [(f"vectors-{index}.bin", prefix, vectors), (f"matrices-{place}.bin", prefix, pool[place])]
    write_parts(folder, entries)

    ids, logits = reference_logits(load_model(config, outside, pool, layers))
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
