"""Writes e2e/images/fixtures/<name>/ for each recipe: a seeded checkpoint that sees, and transformers' reply.

    python e2e/reference/images.py [name ...]

reference.json holds the `messages`, whose urls name files beside the folder. For the details `high` and
`low` it holds the `promptIds`, the greedy `replyIds`, and each image's `tiles`: their sizes and the SHA-256
of their RGB bytes. <detail>.bin holds the float32 logits from which each token of the reply was chosen.
"""

import copy
import itertools
import json
import re
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from tiny import LEAST_VISIBLE_ERROR, PLAIN, randomize
from torch.overrides import TorchFunctionMode
from transformers import AutoConfig, AutoModelForImageTextToText
from transformers.utils import logging
from vision.pixels import FIXTURES, describe_tiles, draw_images
from vision.processors import make_processor
from vision.recipes import RECIPES, VisionRecipe

REPLY_TOKENS = 8
# When the two best logits are closer than this, rounding may choose either.
NEAR_TIE = 0.05
# Between the last expert chosen and the first left out. A 16-bit cache moves a score by about 0.003.
ROUTING_MARGIN = 0.005
# The tests allow 5e-3. What rounding may rightly do must stay well within that.
MAX_ROUNDING_ERROR = 2e-3
# With positive gains, a head that is tied to the embeddings repeats one token.
SIGNED_NORM = {"language_model.norm.weight": (0.0, 1.0)}


def image_part(name: str) -> dict:
    return {"type": "image_url", "image_url": {"url": name}}


def text_part(text: str) -> dict:
    return {"type": "text", "text": text}


MESSAGES = [
    {"role": "user", "content": [text_part("See "), image_part("wide.png"), text_part(" What is it?")]},
    {"role": "assistant", "content": "Art."},
    {"role": "user", "content": [image_part("tall.png"), text_part("This?")]},
]


def build(recipe: VisionRecipe):
    family, settings = recipe.family, copy.deepcopy(recipe.config)
    named = family.named_tokens
    ids = {
        f"{kind}_id": family.id_of(named[kind]) if kind in named else None
        for kind in ("pad_token", "bos_token", "eos_token")
    }
    settings["text_config"] |= ids
    settings |= {key: family.id_of(token) for key, token in family.config_tokens.items()}
    settings["pad_token_id"] = ids["pad_token_id"]
    return AutoModelForImageTextToText.from_config(AutoConfig.for_model(**settings), **PLAIN).eval()


def processor_of(recipe: VisionRecipe):
    return make_processor(recipe.family, copy.deepcopy(recipe.image_options), recipe.processor_options)


def load(folder: Path):
    return AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32, **PLAIN)


def transpose_experts(file: Path) -> None:
    """Qwen3-VL's releases hold [experts, inputs, outputs]. transformers reads both, and saves the other."""
    tensors = load_file(file)
    tensors |= {
        name: each.transpose(1, 2).contiguous() for name, each in tensors.items() if ".experts." in name
    }
    save_file(tensors, file, {"format": "pt"})


def write_checkpoint(folder: Path, recipe: VisionRecipe, seed: int):
    """Returns the model as it loads from the files, so that a reference has their rounding alone."""
    torch.manual_seed(seed)
    shutil.rmtree(folder, ignore_errors=True)
    model = build(recipe)
    randomize(model, SIGNED_NORM | recipe.draws)
    # Keeps special tokens out of the reply.
    model.lm_head.weight.data[256:] *= 0.4
    model.bfloat16().save_pretrained(folder)
    if model.config.model_type == "qwen3_vl_moe":
        transpose_experts(folder / "model.safetensors")
    processor_of(recipe).save_pretrained(folder)
    # It would be mostly indentation.
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(json.dumps(json.loads(tokenizer.read_text()), separators=(",", ":")))
    return load(folder)


def image_names(messages: list[dict]) -> list[str]:
    parts = [part for message in messages for part in message["content"] if isinstance(part, dict)]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def encode(processor, messages: list[dict], images: list[Image.Image], options: dict):
    """The model's inputs, from messages in OpenAI's form."""
    remaining = iter(images)

    def convert(content):
        parts = [text_part(content)] if isinstance(content, str) else content
        return [
            {"type": "image", "image": next(remaining)} if "image_url" in part else part for part in parts
        ]

    return processor.apply_chat_template(
        [{**message, "content": convert(message["content"])} for message in messages],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs=dict(options),
    )


def greedy(model, inputs, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The reply's ids, and the logits from which each was chosen."""
    result = model.generate(
        **inputs, do_sample=False, max_new_tokens=count, output_logits=True, return_dict_in_generate=True
    )
    return result.sequences[0, inputs["input_ids"].shape[1] :], torch.cat(result.logits)


def forced(model, inputs, reply: torch.Tensor, change=lambda inputs: inputs) -> torch.Tensor:
    """The logits along a given reply, from one pass without a cache."""
    fed = reply[None, :-1]
    tails = {"input_ids": fed, "attention_mask": torch.ones_like(fed)}
    tails |= dict.fromkeys(["token_type_ids", "mm_token_type_ids"], torch.zeros_like(fed))
    whole = {
        key: torch.cat([value, tails[key]], 1) if key in tails else value for key, value in inputs.items()
    }
    return model(**change(whole), use_cache=False).logits[0, -len(reply) :]


def error_of(logits: torch.Tensor, expected: torch.Tensor) -> float:
    return ((logits - expected).norm(dim=-1) / expected.norm(dim=-1)).max().item()


class Rounding(TorchFunctionMode):
    """What a right engine may do: multiply 16-bit values, and take the other expert at every near tie."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function in (torch.nn.functional.linear, torch.matmul):
            arguments = [each.half().float() if torch.is_tensor(each) else each for each in arguments]
        result = function(*arguments, **options or {})
        if function not in (torch.topk, torch.Tensor.topk) or result.values.shape == arguments[0].shape:
            return result
        # These routers rank probabilities.
        values, indices = arguments[0].sort(descending=True)
        chosen = result.indices.shape[-1]
        is_near = (values[:, chosen - 1] / values[:, chosen]).log() < ROUTING_MARGIN
        for ranked in (values, indices):
            ranked[is_near, chosen - 1] = ranked[is_near, chosen]
        return values[:, :chosen].clone(), indices[:, :chosen]


def is_decisive(model, inputs, reply: torch.Tensor, logits: torch.Tensor) -> bool:
    """Whether the reply is varied bytes, which no rounding would change."""
    best, second = logits.topk(2).values.T
    if len(reply) < REPLY_TOKENS or reply.max() > 255 or len(reply.unique()) < 3:
        return False
    if (best - second).min() < NEAR_TIE:
        return False
    with Rounding():
        return error_of(forced(model, inputs, reply), logits) < MAX_ROUNDING_ERROR


def mistaken_logits(recipe: VisionRecipe, model, inputs, reply: torch.Tensor):
    """What engines that get one thing wrong would give."""
    config = model.config
    if config.model_type == "gemma3" or getattr(config.text_config, "use_bidirectional_attention", None):
        yield "causal images", forced(model, inputs, reply, lambda given: without(given, "token_type_ids"))
    if config.model_type.startswith("qwen"):

        def plain(given):
            return given | {"position_ids": torch.arange(given["input_ids"].shape[1])[None]}

        yield "plain RoPE", forced(model, inputs, reply, plain)
    if recipe.config["vision_config"].get("deepstack_visual_indexes"):
        with patch.object(model.model.language_model, "_deepstack_process", lambda hidden, *_: hidden):
            yield "no deepstack", forced(model, inputs, reply)

    state = model.state_dict()
    for mistake, pattern, value in [
        ("no image positions", r"(position_embedding|pos_embed)(\.weight|_table)$", 0),
        ("no clipping below", "put_min$", -torch.inf),
        ("no clipping above", "put_max$", torch.inf),
        ("no std_bias", "std_bias$", 0),
        ("no std_scale", "std_scale$", 1),
    ]:
        if names := [name for name in state if re.search(pattern, name)]:
            wrong = copy.deepcopy(model)
            wrong.load_state_dict({name: torch.full_like(state[name], value) for name in names}, strict=False)
            yield mistake, forced(wrong, inputs, reply)


def without(inputs: dict, suffix: str) -> dict:
    return {key: value for key, value in inputs.items() if not key.endswith(suffix)}


@torch.no_grad()
def write_fixture(folder: Path, recipe: VisionRecipe, write=write_checkpoint, levels=("high", "low")) -> None:
    processor = processor_of(recipe)
    images = [Image.open(FIXTURES / name) for name in image_names(MESSAGES)]
    details = {detail: recipe.low_detail if detail == "low" else {} for detail in levels}
    inputs = {detail: encode(processor, MESSAGES, images, options) for detail, options in details.items()}
    # Each image takes the other's place and size, so that only the pixels differ.
    swapped = [image.resize(other.size) for image, other in zip(reversed(images), images, strict=True)]

    for seed in itertools.count():
        model = write(folder, recipe, seed)
        replies = {detail: greedy(model, inputs[detail], REPLY_TOKENS) for detail in details}
        if all(is_decisive(model, inputs[detail], *replies[detail]) for detail in details):
            break
        assert seed < 300, f"No seed gives {folder.name} a reply that rounding leaves alone."

    reference = {"messages": MESSAGES}
    errors = {}
    for detail, options in details.items():
        reply, logits = replies[detail]
        assert error_of(forced(model, inputs[detail], reply), logits) < 1e-4
        reference[detail] = {
            "promptIds": inputs[detail]["input_ids"][0].tolist(),
            "replyIds": reply.tolist(),
            "images": [
                {"tiles": describe_tiles(processor.image_processor, image, options)} for image in images
            ],
        }
        (folder / f"{detail}.bin").write_bytes(logits.numpy().astype("<f4").tobytes())
        for mistake, wrong in [
            ("swapped images", forced(model, encode(processor, MESSAGES, swapped, options), reply)),
            *mistaken_logits(recipe, model, inputs[detail], reply),
        ]:
            errors[mistake] = min(errors.get(mistake, torch.inf), error_of(wrong, logits))
    (folder / "reference.json").write_text(json.dumps(reference) + "\n")

    kilobytes = sum(file.stat().st_size for file in folder.iterdir()) // 1000
    lengths = [len(reference[detail]["promptIds"]) for detail in details]
    moves = ", ".join(f"{mistake} {error:.3f}" for mistake, error in errors.items())
    print(f"{folder.name}: seed {seed}, {kilobytes} kB, {lengths} tokens; {moves}", flush=True)
    assert min(errors.values()) > LEAST_VISIBLE_ERROR, f"{folder.name} would hide a mistake."


if __name__ == "__main__":
    logging.disable_progress_bar()
    draw_images()
    for name in sys.argv[1:] or RECIPES:
        write_fixture(FIXTURES / name, RECIPES[name])
