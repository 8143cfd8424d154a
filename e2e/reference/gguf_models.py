"""Writes e2e/gguf/fixtures/models/: the tiny checkpoints, as llama.cpp's own tools leave them.

    python e2e/reference/gguf_models.py LLAMA_CPP_SOURCE [name ...]

llama-gguf-split must be on PATH. The converter knows tokenizers by their hash, so it is told that the tiny
one is GPT-2's. Nothing else of it is changed.

NAME.json names the fixture in e2e/fixtures whose logits a decoder should give. Where that fixture has a
setting that GGUF cannot carry, a changed copy is converted, and NAME.json has that copy's `ids` and
`positions`, with transformers' logits in NAME.bin. For an embedder or a classifier it has `cases`, each
with an `input`, its `ids` and its `output`.
"""

import copy
import json
import logging
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import tiny
import torch
from recipes import RECIPES
from recipes.common import EXPERT_WIDTH, EXPERTS, YARN
from safetensors.torch import load_file, save_file
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

E2E = Path(__file__).parent.parent
FIXTURES = E2E / "gguf" / "fixtures" / "models"
# Rows of tiny.POSITIONS: the first, both sides of a chunk's edge, and the last few.
KEPT_ROWS = [0, 2, 3, 4, -3, -2, -1]
TEXTS = ["Hello", "ÉTÉ à Paris, when the days are long and the streets are full of people."]
PAIRS = [["Who?", text] for text in TEXTS]
# From the model card of Qwen3-Reranker.
QWEN3_PROMPT = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    'Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
    "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    "<Query>: {}\n<Document>: {}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
)


@dataclass
class Conversion:
    fixture: str
    # Settings that GGUF cannot carry, each replaced by what llama.cpp assumes.
    changes: dict = field(default_factory=dict)
    # Keys of config.json as the Hub's files spell them, which the converter expects. They change no result.
    spelling: dict = field(default_factory=dict)
    options: list[str] = field(default_factory=list)


# For Granite and Phi-3, the converter takes the head size to be the width over the heads.
SQUARE = {"hidden_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}
NO_WINDOW = {"sliding_window": None, "use_sliding_window": False}
GRANITE_EXPERTS = {"intermediate_size": EXPERT_WIDTH, "num_local_experts": EXPERTS, "num_experts_per_tok": 2}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 16}
FUSE = ["--fuse-qkv", "--fuse-gate-up-exps"]

DECODERS = {
    "llama": Conversion("llama"),
    "llama-biased": Conversion("llama-biased", options=FUSE),
    "mistral": Conversion("mistral", NO_WINDOW),
    "mixtral": Conversion("mixtral", NO_WINDOW),
    "mistral3": Conversion("mistral3"),
    "smollm3": Conversion("smollm3", NO_WINDOW),
    "phi3": Conversion("phi3", {"intermediate_size": 16, "sliding_window": 100}),
    # The converter writes this epsilon, whatever the config has.
    "olmoe": Conversion("olmoe", SQUARE | {"rms_norm_eps": 1e-5, "clip_qkv": None}),
    "granite": Conversion("granite", SQUARE),
    "granitemoe": Conversion("granitemoe", SQUARE | GRANITE_EXPERTS),
    "granitehybrid": Conversion(
        "granitemoehybrid",
        SQUARE | GRANITE_EXPERTS | MAMBA | {"shared_intermediate_size": 40},
        {"layer_types": ["mamba", "attention"]},
    ),
    "granitehybrid-dense": Conversion(
        "granitemoehybrid-grouped",
        SQUARE
        | MAMBA
        | {"mamba_expand": 2, "position_embedding_type": "nope", "time_step_limit": [0.0, float("inf")]},
        {"layer_types": ["attention", "mamba"]},
    ),
    "granite-4": Conversion(
        "granitemoehybrid-attention",
        SQUARE | MAMBA | {"intermediate_size": 40},
        {"layer_types": ["attention", "attention"]},
    ),
    "qwen2": Conversion("qwen2", NO_WINDOW | {"num_hidden_layers": 2}),
    "qwen3": Conversion("qwen3"),
    "qwen3moe": Conversion("qwen3_moe", {"mlp_only_layers": [], "num_hidden_layers": 2}),
    "qwen3vl": Conversion("qwen3_vl"),
    "qwen3vlmoe": Conversion("qwen3_vl_moe", {"mlp_only_layers": []}),
    "qwen35": Conversion("qwen3_5", options=["--no-mtp"]),
    "qwen35moe": Conversion("qwen3_5_moe_text", spelling={"mtp_num_hidden_layers": 1}, options=FUSE),
    "gemma2": Conversion("gemma2", {"query_pre_attn_scalar": 16}),
    "gemma3": Conversion(
        "gemma3_text",
        {"num_hidden_layers": 6, "intermediate_size": 16, "sliding_window_pattern": 6}
        | {"attn_logit_softcapping": None},
    ),
    "gemma4": Conversion("gemma4"),
    "gemma4-experts": Conversion("gemma4_text"),
    "gpt2": Conversion(
        "gpt2",
        {"n_inner": None, "n_positions": 256, "scale_attn_by_inverse_layer_idx": False},
        {"n_ctx": 256},
    ),
    "gpt-oss": Conversion(
        "gpt_oss", {"swiglu_limit": 7.0, "num_hidden_layers": 2, "rope_scaling": YARN | {"truncate": False}}
    ),
    "lfm2": Conversion("lfm2", {"conv_bias": False}),
    "lfm2moe": Conversion("lfm2_moe", {"routed_scaling_factor": 1.0}),
    "lfm3": Conversion("lfm3"),
}

MODERNBERT = {"global_attn_every_n_layers": 2}

# With the pooling of each, since GGUF holds just one of three.
EMBEDDERS = {
    "bert": (Conversion("bert"), "mean"),
    "xlm-roberta": (Conversion("xlm-roberta"), "cls"),
    "modern-bert": (Conversion("modernbert", spelling=MODERNBERT), "cls"),
    "qwen3-embedding": (Conversion("qwen3"), "lasttoken"),
    "gemma-embedding": (
        Conversion(
            "gemma3",
            {"layer_types": ["sliding_attention"] * 3, "attn_logit_softcapping": None},
            options=["--sentence-transformers-dense-modules"],
        ),
        "mean",
    ),
}

CLASSIFIERS = {
    "roberta-classifier": Conversion("roberta"),
    "xlm-roberta-reranker": Conversion("xlm-roberta"),
    "distilbert-classifier": Conversion("distilbert", {"problem_type": None}),
    "modern-bert-classifier": Conversion(
        "modernbert", {"id2label": {"0": "sad", "1": "glad"}}, spelling=MODERNBERT
    ),
    "qwen3-reranker": Conversion("judge"),
}


def read_json(path: Path):
    return json.loads(path.read_text())


def write_json(path: Path, value) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n")


def change_config(folder: Path, changes: dict) -> None:
    config = read_json(folder / "config.json")
    config.get("text_config", config).update(changes)
    write_json(folder / "config.json", config)


def convert(name: str, folder: Path, conversion: Conversion) -> None:
    import convert_hf_to_gguf

    change_config(folder, conversion.spelling)
    # The converter widens BF16 before it adds one to a norm, but would add in F16.
    for path in folder.glob("*.safetensors"):
        save_file({key: tensor.float() for key, tensor in load_file(path).items()}, path)
    # As the checkpoint's own weights, so that the conversion rounds nothing.
    dtype = read_json(folder / "config.json")["dtype"]
    sys.argv = ["convert", str(folder), "--outfile", str(FIXTURES / f"{name}.gguf"), *conversion.options]
    sys.argv += ["--outtype", "bf16" if dtype == "bfloat16" else "f16"]
    convert_hf_to_gguf.main()


def use_tiny_tokenizer(*, has_merges: bool = False) -> None:
    import conversion
    from conversion.base import TextModel

    def set_vocab(model) -> None:
        model._set_vocab_gpt2()
        # A GGUF file must have a merge, and the tiny tokenizer has none. This one is of two NUL bytes.
        if not has_merges:
            model.gguf_writer.add_token_merges(["Ā Ā"])
        frame = model.dir_model / "frame.json"
        for role, token in (read_json(frame) if frame.exists() else {}).items():
            getattr(model.gguf_writer, f"add_{role}_token_id")(token)
            getattr(model.gguf_writer, f"add_add_{role}_token")(True)

    def patch(model_class) -> None:
        model_class.set_vocab = set_vocab
        model_class.get_vocab_base_pre = lambda *_: "gpt-2"
        for subclass in model_class.__subclasses__():
            patch(subclass)

    conversion.load_all_models()
    patch(TextModel)


def pad_tokenizer(folder: Path) -> None:
    """Gemma's converter cuts the embedding to the tokenizer's size."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens([f"<unused{index}>" for index in range(263 - len(tokenizer))])
    tokenizer.save_pretrained(folder)


def add_predictor(folder: Path) -> None:
    """A layer for multi-token prediction, which Qwen3.5 is published with and transformers ignores."""
    tensors = load_file(folder / "model.safetensors")
    for name, tensor in list(tensors.items()):
        if name.startswith("model.layers.1.") and "self_attn" in name:
            tensors[name.replace("model.layers.1.", "mtp.layers.0.")] = tensor.clone()
    tensors["mtp.norm.weight"] = torch.ones(24)
    save_file(tensors, folder / "model.safetensors")


def transpose_experts(folder: Path) -> None:
    """Qwen3-VL is published with stacks of [experts, inputs, outputs], which the converter expects."""
    tensors = load_file(folder / "model.safetensors")
    for name, tensor in tensors.items():
        if ".experts." in name:
            tensors[name] = tensor.mT.contiguous()
    save_file(tensors, folder / "model.safetensors")


def write_decoder(name: str, conversion: Conversion, folder: Path) -> None:
    reference = {"fixture": conversion.fixture}
    if conversion.changes:
        recipe = RECIPES[conversion.fixture]
        settings = copy.deepcopy(recipe.config)
        settings.get("text_config", settings).update(conversion.changes)
        torch.manual_seed(0)
        model = tiny.build(settings)
        tiny.randomize(model, recipe.draws)
        model.half().save_pretrained(folder)
        tiny.write_tokenizer(folder)
        model = tiny.model_class(settings).from_pretrained(folder, dtype=torch.float32, **tiny.PLAIN)
        ids = tiny.choose_ids(model)
        logits = tiny.logits_of(model, ids)[KEPT_ROWS]
        reference = {"ids": ids.tolist(), "positions": [tiny.POSITIONS[row] for row in KEPT_ROWS]}
        (FIXTURES / f"{name}.bin").write_bytes(logits.numpy().astype("<f4").tobytes())
    else:
        shutil.copytree(tiny.FIXTURES / conversion.fixture, folder)
    if name.startswith("gemma"):
        pad_tokenizer(folder)
    if name == "qwen3vlmoe":
        transpose_experts(folder)
    if "mtp_num_hidden_layers" in conversion.spelling:
        add_predictor(folder)
    write_json(FIXTURES / f"{name}.json", reference)
    convert(name, folder, conversion)


def write_cases(name: str, folder: Path, inputs: list, run) -> None:
    """`run` takes the ids of one input."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    cases = []
    for given in inputs:
        texts = [given] if isinstance(given, str) else given
        ids = tokenizer(*[QWEN3_PROMPT.format(*texts)] if name == "qwen3-reranker" else texts)["input_ids"]
        output = [float(f"{value:.6g}") for value in run(torch.tensor([ids]))]
        cases.append({"input": given, "ids": ids, "output": output})
    write_json(FIXTURES / f"{name}.json", {"cases": cases})
    if frame := tokenizer("")["input_ids"]:
        write_json(folder / "frame.json", dict(zip(["bos", "eos"], frame, strict=True)))


def write_embedder(name: str, conversion: Conversion, mode: str, folder: Path) -> None:
    shutil.copytree(E2E / "embeddings" / "fixtures" / conversion.fixture, folder)
    change_config(folder, conversion.changes)
    if (folder / "1_Pooling").exists():
        write_json(folder / "1_Pooling" / "config.json", {"pooling_mode": mode})
    if name.startswith("gemma"):
        pad_tokenizer(folder)
    model = AutoModel.from_pretrained(folder, dtype=torch.float32)

    def embed(ids):
        hidden = model(ids).last_hidden_state[0]
        vector = {"mean": hidden.mean(0), "cls": hidden[0], "lasttoken": hidden[-1]}[mode]
        for path in sorted(folder.glob("*_Dense/model.safetensors")):
            vector = load_file(path)["linear.weight"].half().float() @ vector
        return vector / vector.norm()

    write_cases(name, folder, TEXTS, embed)
    convert(name, folder, conversion)


def write_classifier(name: str, conversion: Conversion, folder: Path) -> None:
    shutil.copytree(E2E / "scores" / "fixtures" / conversion.fixture, folder)
    change_config(folder, conversion.changes)
    if name == "qwen3-reranker":
        # The converter knows this model by its folder's name. With no template, the card's prompt applies.
        for file in ("modules.json", "chat_template.jinja"):
            (folder / file).unlink()
        judge = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        write_cases(name, folder, PAIRS, lambda ids: -judge(ids).logits[0, -1, [261, 262]].diff())
    else:
        model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
        write_cases(name, folder, PAIRS if "reranker" in name else TEXTS, lambda ids: model(ids).logits[0])
    convert(name, folder, conversion)


def write_splits() -> None:
    shutil.rmtree(FIXTURES / "split", ignore_errors=True)
    (FIXTURES / "split").mkdir()
    command = ["llama-gguf-split", "--split-max-tensors", "12", "--no-tensor-first-split"]
    subprocess.run([*command, FIXTURES / "qwen3.gguf", FIXTURES / "split" / "qwen3"], check=True)


@torch.no_grad()
def main(source: str, *names: str) -> None:
    sys.path[:0] = [source, f"{source}/gguf-py"]
    logging.disable(logging.WARNING)
    use_tiny_tokenizer()
    FIXTURES.mkdir(parents=True, exist_ok=True)
    for name in names or [*DECODERS, *EMBEDDERS, *CLASSIFIERS, "split"]:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary) / name
            if name in DECODERS:
                write_decoder(name, DECODERS[name], folder)
            elif name in EMBEDDERS:
                write_embedder(name, *EMBEDDERS[name], folder)
            elif name in CLASSIFIERS:
                write_classifier(name, CLASSIFIERS[name], folder)
            else:
                write_splits()


if __name__ == "__main__":
    main(*sys.argv[1:])
