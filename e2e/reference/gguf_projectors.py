"""Writes e2e/gguf/fixtures/projectors/<name>/: a tiny model that sees, as llama.cpp's converter leaves it.

    python e2e/reference/gguf_projectors.py LLAMA_CPP_SOURCE [name ...]

Each folder has the text model, an mmproj file of F16 and one of Q8_0, and transformers' reply as images.py
writes it. The encoder's matrices are drawn on Q8_0's grid, so one reply serves both. adapter/ has a LoRA and
PEFT's reply. The converter is told that the tiny tokenizer is GPT-2's, and nothing else of it is changed.
"""

import dataclasses
import itertools
import logging
import shutil
import sys
import tempfile
from pathlib import Path

import images
import torch
from gguf_models import E2E, use_tiny_tokenizer
from image_adapters import ENCODER, inputs_of, write_adapter, write_reference
from safetensors.torch import load_file, save_file
from tiny import randomize
from vision.recipes import RECIPES, UNEVEN, VisionRecipe

FIXTURES = E2E / "gguf" / "fixtures" / "projectors"
Q8_0_BLOCK = 32


def changed(name: str, text: dict, vision: dict) -> VisionRecipe:
    recipe = RECIPES[name]
    # Gemma's converter cuts the embedding to the tokenizer's size.
    size = {"vocab_size": len(images.processor_of(recipe).tokenizer)}
    config = recipe.config | {
        "text_config": recipe.config["text_config"] | text | size,
        "vision_config": recipe.config["vision_config"] | vision,
    }
    return dataclasses.replace(recipe, config=config, image_options=recipe.image_options | UNEVEN)


CONVERSIONS = {
    # The converter finds the text model's class where the Hub's configs have it.
    "idefics3": changed(
        "idefics3", {"architectures": ["VLlama3ForCausalLM"]}, {"hidden_size": 32, "intermediate_size": 64}
    ),
    # As in the published encoder, the heads need padding, and the rows of fc2 are no whole blocks.
    "gemma3": changed(
        "gemma3",
        {"num_hidden_layers": 6, "sliding_window_pattern": 6, "intermediate_size": 16, "layer_types": None},
        {"hidden_size": 96, "num_attention_heads": 4, "num_hidden_layers": 1},
    ),
}


def round_to_q8_0(model) -> None:
    import gguf

    kind = gguf.GGMLQuantizationType.Q8_0
    for name, module in model.named_modules():
        if (
            isinstance(module, torch.nn.Linear)
            and ENCODER.search(name)
            and module.in_features % Q8_0_BLOCK == 0
        ):
            module.weight.copy_(
                torch.from_numpy(gguf.dequantize(gguf.quantize(module.weight.numpy(), kind), kind))
            )


def convert(checkpoint: Path, target: Path, *options: str) -> None:
    import convert_hf_to_gguf

    sys.argv = ["convert", str(checkpoint), "--outfile", str(target), *options]
    convert_hf_to_gguf.main()


def write_fixture(folder: Path, recipe: VisionRecipe, checkpoint: Path) -> None:
    inputs = inputs_of(recipe)
    for seed in itertools.count():
        torch.manual_seed(seed)
        model = images.build(recipe)
        randomize(model, recipe.draws)
        # Only the weights, since RoPE's frequencies must stay exact.
        for weight in model.parameters():
            weight.copy_(weight.bfloat16())
        round_to_q8_0(model)
        reply, logits = images.greedy(model, inputs, images.REPLY_TOKENS)
        if images.is_decisive(model, inputs, reply, logits):
            break
        assert seed < 300, f"No seed gives {folder.name} a reply that rounding leaves alone."
    model.save_pretrained(checkpoint)
    # The converter knows Gemma's tower by the name that it has on the Hub.
    weights = checkpoint / "model.safetensors"
    tower = ("vision_tower.", "vision_tower.vision_model.")
    save_file({name.replace(*tower): tensor for name, tensor in load_file(weights).items()}, weights)
    images.processor_of(recipe).save_pretrained(checkpoint)

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_reference(folder, inputs, reply, logits)
    convert(checkpoint, folder / "tiny-BF16.gguf", "--outtype", "bf16")
    for kind in ("F16", "Q8_0"):
        convert(checkpoint, folder / f"mmproj-tiny-{kind}.gguf", "--mmproj", "--outtype", kind.lower())
    write_adapter(folder / "adapter", model, inputs)


@torch.no_grad()
def main(source: str, *names: str) -> None:
    sys.path[:0] = [source, f"{source}/gguf-py"]
    logging.disable(logging.WARNING)
    use_tiny_tokenizer(has_merges=True)
    for name in names or CONVERSIONS:
        with tempfile.TemporaryDirectory() as temporary:
            write_fixture(FIXTURES / name, CONVERSIONS[name], Path(temporary) / name)


if __name__ == "__main__":
    main(*sys.argv[1:])
