"""Writes e2e/fixtures/<name>/ for each recipe: a seeded checkpoint, a tokenizer, and transformers' logits.

    python e2e/reference/tiny.py [name ...]

reference.json holds the `ids`, the `positions` at which logits were kept, and the config in its older
spelling. logits.bin holds a float32 row for each of those positions.
"""

import copy
import json
import re
import shutil
import sys
from pathlib import Path

import torch
from recipes import RECIPES, Recipe
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch.overrides import TorchFunctionMode
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.utils import logging

FIXTURES = Path(__file__).parent.parent / "fixtures"
LENGTH = 200
SHORT_LENGTH = 64
# A lone token, both sides of a chunk's edge, then a prefill of several chunks and a run of decode steps.
POSITIONS = [0, 1, 17, 63, 64, 65, *range(LENGTH - 12, LENGTH)]
# The tests allow 5e-3. A mistake must move the logits several times as far.
LEAST_VISIBLE_ERROR = 0.025
# Between the last expert chosen and the first left out. A 16-bit cache moves a score by about 0.003.
ROUTING_MARGIN = 0.05
NOT_TEXT = re.compile("vision|visual|multi_modal|connector")
PLAIN = {"attn_implementation": "eager", "experts_implementation": "eager"}

SPECIAL_TOKENS = ["<|pad|>", "<|start|>", "<|end|>"]
TOKEN_IDS = {"pad_token_id": 256, "bos_token_id": 257, "eos_token_id": 258}
CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def model_class(settings: dict):
    return AutoModelForImageTextToText if "vision_config" in settings else AutoModelForCausalLM


def build(settings: dict, changes: dict | None = None):
    settings = copy.deepcopy(settings)
    settings.get("text_config", settings).update(TOKEN_IDS | copy.deepcopy(changes or {}))
    return model_class(settings).from_config(AutoConfig.for_model(**settings), **PLAIN).eval()


def is_vector(name: str, weight: torch.Tensor) -> bool:
    """A gain, a bias or the like. Stacked experts have a bias each."""
    return weight.dim() == 1 or name.endswith("bias")


def randomize(model, draws: dict | None = None) -> None:
    """With the usual gains of one, zero biases and tiny matrices, a wrong model is nearly right."""
    # The state includes what is stored but never trained, such as Gemma 4's `layer_scalar`.
    for name, weight in model.state_dict().items():
        if draw := next((draw for end, draw in (draws or {}).items() if name.endswith(end)), None):
            weight.normal_(*draw)
        elif name.endswith("bias"):
            weight.normal_(0, 0.4)
        elif weight.dim() <= 1:
            # Around the initial value, which is zero for a norm that stores `gain - 1`.
            weight.add_(torch.randn_like(weight) * 0.3)
        elif "embed_tokens" in name:
            weight.normal_(0, 0.3)
        else:
            weight.normal_(0, 1.2 * weight.shape[-1] ** -0.5)


class NearTies(TorchFunctionMode):
    """Marks the tokens on which a router, of whatever family, only just preferred an expert to another."""

    def __init__(self, length=LENGTH):
        super().__init__()
        self.tokens = torch.zeros(length, dtype=torch.bool)

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if function in (torch.topk, torch.Tensor.topk):
            scores = arguments[0].reshape(len(self.tokens), -1)
            is_softmax = torch.allclose(scores.sum(-1), torch.ones(len(self.tokens)))
            ranked = (scores.log() if is_softmax else scores).sort(descending=True).values
            chosen = result.indices.shape[-1]
            self.tokens |= ranked[:, chosen - 1] - ranked[:, chosen] < ROUTING_MARGIN
        return result


def choose_ids(model) -> torch.Tensor:
    """Random ids, each redrawn until no router is near a tie on it, which rounding could decide."""
    vocabulary = model.config.get_text_config().vocab_size
    ids = torch.randint(vocabulary, (LENGTH,))
    while True:
        with NearTies() as near_ties:
            model(ids[None], use_cache=False)
        if not near_ties.tokens.any():
            return ids
        ids = torch.where(near_ties.tokens, torch.randint_like(ids, vocabulary), ids)


def logits_of(model, ids: torch.Tensor) -> torch.Tensor:
    """The early positions come from a short run, since longrope's angles depend on the length."""
    short, whole = (model(ids[None, :length], use_cache=False).logits[0] for length in (SHORT_LENGTH, LENGTH))
    return torch.cat([short, whole[SHORT_LENGTH:]])[POSITIONS]


def mistaken_models(recipe: Recipe, model):
    """Models that get one thing wrong: an option of the config, or one kind of gain or bias left out."""
    for mistake in recipe.mistakes:
        wrong = build(recipe.config, mistake)
        assert not wrong.load_state_dict(model.state_dict(), strict=False).missing_keys
        yield mistake, wrong

    def kind_of(name):
        return ".".join(step for step in name.split(".")[-2:] if not step.isdigit())

    initial = build(recipe.config).state_dict()
    vectors = [name for name in initial if is_vector(name, initial[name]) and not NOT_TEXT.search(name)]
    for kind in sorted({kind_of(name) for name in vectors}):
        wrong = copy.deepcopy(model)
        wrong.load_state_dict(
            {name: initial[name] for name in vectors if kind_of(name) == kind}, strict=False
        )
        yield kind, wrong


def write_tokenizer(folder: Path) -> None:
    """One token a byte, and three special ones."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    settings = dict(
        zip(["pad_token", "bos_token", "eos_token"], SPECIAL_TOKENS, strict=True), chat_template=CHAT_TEMPLATE
    )
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")


@torch.no_grad()
def write_fixture(name: str, recipe: Recipe) -> None:
    torch.manual_seed(0)
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    model = build(recipe.config)
    randomize(model, recipe.draws)
    model.to(recipe.dtype).save_pretrained(folder, **recipe.save_options)
    write_tokenizer(folder)

    # The reference comes from the files, so it has their rounding and no other.
    model = model_class(recipe.config).from_pretrained(folder, dtype=torch.float32, **PLAIN)
    ids = choose_ids(model)
    logits = logits_of(model, ids)
    reference = {"ids": ids.tolist(), "positions": POSITIONS, "legacyConfig": recipe.config}
    (folder / "reference.json").write_text(json.dumps(reference) + "\n")
    (folder / "logits.bin").write_bytes(logits.numpy().astype("<f4").tobytes())

    errors = [
        (((logits_of(wrong, ids) - logits).norm(dim=-1) / logits.norm(dim=-1)).max().item(), str(mistake))
        for mistake, wrong in mistaken_models(recipe, model)
    ]
    error, mistake = min(errors)
    assert error > LEAST_VISIBLE_ERROR, (
        f"{name} would hide the mistake {mistake}: it moves the logits by {error:.4f}"
    )
    kilobytes = sum(file.stat().st_size for file in folder.iterdir()) // 1000
    print(
        f"{name}: {kilobytes} kB; "
        f"the least of {len(errors)} mistakes moves the logits by {error:.3f} ({mistake})"
    )


if __name__ == "__main__":
    logging.disable_progress_bar()
    for name in sys.argv[1:] or RECIPES:
        write_fixture(name, RECIPES[name])
