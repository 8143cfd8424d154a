"""Writes e2e/embeddings/fixtures/: what sentence-transformers gives for tiny checkpoints, and for a real one.

    python e2e/reference/embeddings.py [name ...]

Each tiny checkpoint has a reference.json with its `texts`, their `vectors` and their `tokenCount`.
published.json has the same for all-MiniLM-L6-v2, with the `ids` of more texts, and others.json for other
published models.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
from recipes import RECIPES
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense
from tiny import randomize, write_tokenizer
from tokenizers import Tokenizer, processors
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM
from transformers.utils import logging

FIXTURES = Path(__file__).parent.parent / "embeddings" / "fixtures"
PROSE = (Path(__file__).parent / "origin-of-species.txt").read_text()
PUBLISHED = "sentence-transformers/all-MiniLM-L6-v2"
OTHERS = [
    "sentence-transformers/all-mpnet-base-v2",
    "ibm-granite/granite-embedding-small-english-r2",
    "sentence-transformers/distiluse-base-multilingual-cased-v2",
]

# A token is a byte, so these start and end on both sides of the tiles of 64, and one is too long.
TINY_TEXTS = ["Hello", "", PROSE[:61], "ÉTÉ à Paris", PROSE[100:300], "x", PROSE[400:470]]
PUBLISHED_TEXTS = [
    "Crème brûlée at the Café São João, naïvely.",
    "東京は日本の首都です。北京 한국어",
    "So good 😀🎉 👩‍💻",
    "",
    PROSE + PROSE,
]
HARD_TO_TOKENIZE = [
    "ΟΔΟΣ Σίσυφος İstanbul STRAẞE ǅ ﬁne Ångström e\u0301",
    "a𠮷b 𩸽 x\U0002b820y 豈 ｆｕｌｌ　ｗｉｄｔｈ",
    "tab\there\r\nnew\x0bline\x00 no\u00a0break zero\u200bwidth \ufeffbom \ufffd soft\u00adhyphen\u2028end",
    "don't (stop)... $5.00 a+b=c <x> ¿qué? «oui» — 1,000",
    "[CLS] a[SEP]b [mask] [MASK]",
    "हिन्दी العَرَبِيَّة ภาษาไทย Привет ❤️ 🇫🇷",
    "pneumonoultramicroscopicsilicovolcanoconiosis " + "a" * 101,
    "  \n ",
]

# The encoders share their sizes, and so their pipelines, with each other and with graph.py's XGLM.
ENCODER = {"vocab_size": 263, "max_position_embeddings": 96, "pad_token_id": 0}
BERT = ENCODER | {
    "hidden_size": 32,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "layer_norm_eps": 0.03,
}
DISTILBERT = ENCODER | {"dim": 32, "hidden_dim": 24, "n_layers": 2, "n_heads": 2}
# The byte of "!" has the id 0 and that of "#" the id 2. No text has the second.
ROBERTA = BERT | {"pad_token_id": 2, "max_position_embeddings": 99, "type_vocab_size": 1}
# MPNet takes the id 1, which is the byte of a quotation mark, for padding.
MPNET = BERT | {"model_type": "mpnet", "pad_token_id": 1, "max_position_embeddings": 98}
MODERNBERT = ENCODER | {
    "model_type": "modernbert",
    "hidden_size": 32,
    "intermediate_size": 24,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "norm_eps": 0.03,
    "local_attention": 10,
    "global_attn_every_n_layers": 2,
    "global_rope_theta": 500.0,
    "local_rope_theta": 20.0,
    **dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 257),
}
ALL_MODES = [
    "cls_token",
    "max_tokens",
    "mean_tokens",
    "mean_sqrt_len_tokens",
    "weightedmean_tokens",
    "lasttoken",
]
LAST_TOKEN = {"pooling": {"pooling_mode_lasttoken": True}, "transformer": {"max_seq_length": 96}}

TINY = {
    # As Google published it: a head, a prefix, TensorFlow's names, and no file of sentence-transformers.
    "bert": {"config": BERT | {"model_type": "bert"}, "class": AutoModelForMaskedLM},
    "roberta": {
        "config": ROBERTA | {"model_type": "roberta"},
        "pooling": {f"pooling_mode_{mode}": True for mode in ALL_MODES},
        "transformer": {"max_seq_length": 80, "do_lower_case": True},
        "model": {"prompts": {"query": "Q: ", "document": ""}, "default_prompt_name": "query"},
    },
    "xlm-roberta": {
        "config": ROBERTA | {"model_type": "xlm-roberta"},
        "pooling": {"pooling_mode": "mean"},
        "tokenizer": {"model_max_length": 70, "truncation_side": "left"},
        "model": {"truncate_dim": 20},
        "normalize": True,
    },
    "distilbert": {"config": DISTILBERT | {"model_type": "distilbert"}, "pooling": {}, "normalize": True},
    "qwen3": {"config": RECIPES["qwen3"].config, "normalize": True} | LAST_TOKEN,
    "lfm2": {"config": RECIPES["lfm2"].config} | LAST_TOKEN,
    "mpnet": {
        "config": MPNET,
        "transformer": {"max_seq_length": 96},
        "pooling": {"pooling_mode": "mean"},
        # With the default activation, and a residual that is added as it is, then one that is projected.
        "dense": [{"out_features": 32, "use_residual": True}, {"out_features": 21, "use_residual": True}],
    },
    "modernbert": {"config": MODERNBERT, "pooling": {"pooling_mode": "cls"}},
    # As EmbeddingGemma.
    "gemma3": {
        "config": RECIPES["gemma3_text"].config | {"use_bidirectional_attention": True},
        "pooling": {"pooling_mode": "mean"},
        "transformer": {"max_seq_length": 96},
        "dense": [
            {"out_features": width, "bias": False, "activation_function": torch.nn.Identity()}
            for width in (64, 24)
        ],
        "normalize": True,
    },
}


def write_json(path: Path, value) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n")


def write_framing_tokenizer(folder: Path, settings: dict) -> None:
    write_tokenizer(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    frame = [("<|start|>", 257), ("<|end|>", 258)]
    tokenizer.post_processor = processors.TemplateProcessing("<|start|> $A <|end|>", special_tokens=frame)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    usual = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<|pad|>"}
    write_json(folder / "tokenizer_config.json", usual | settings)


def write_modules(folder: Path, recipe: dict, width: int) -> None:
    dense = recipe.get("dense", [])
    kinds = ["Transformer", "Pooling", *["Dense"] * len(dense), *["Normalize"] * recipe.get("normalize", 0)]
    modules = [
        {"idx": index, "name": str(index), "path": f"{index}_{kind}" if index else ""}
        | {"type": f"sentence_transformers.models.{kind}"}
        for index, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": width} | recipe["pooling"])
    write_json(folder / "sentence_bert_config.json", recipe.get("transformer", {}))
    write_json(folder / "config_sentence_transformers.json", recipe.get("model", {}))
    for index, settings in enumerate(dense, 2):
        module = Dense(width, **settings)
        randomize(module)
        (folder / f"{index}_Dense").mkdir()
        module.save(str(folder / f"{index}_Dense"))
        width = module.out_features


def reference_of(model: SentenceTransformer, texts: list[str]) -> dict:
    prompt = model.prompts.get(model.default_prompt_name) or ""
    # One at a time, so that no padding is involved.
    vectors = model.encode(texts, batch_size=1)
    return {
        "texts": texts,
        "tokenCount": sum(len(ids_of(model, prompt + text)) for text in texts),
        "vectors": [[float(f"{value:.5g}") for value in vector] for vector in vectors],
    }


def ids_of(model: SentenceTransformer, text: str) -> list[int]:
    return model.preprocess([text])["input_ids"][0].tolist()


@torch.no_grad()
def write_tiny(name: str, recipe: dict) -> None:
    torch.manual_seed(0)
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    model = recipe.get("class", AutoModel).from_config(AutoConfig.for_model(**recipe["config"]))
    randomize(model)
    model.half().save_pretrained(folder)
    write_framing_tokenizer(folder, recipe.get("tokenizer", {}))
    if "pooling" in recipe:
        write_modules(folder, recipe, model.config.hidden_size)
    else:
        tensors = load_file(folder / "model.safetensors")
        old = {
            key.replace("LayerNorm.weight", "LayerNorm.gamma").replace(
                "LayerNorm.bias", "LayerNorm.beta"
            ): value
            for key, value in tensors.items()
        }
        save_file(old, folder / "model.safetensors", {"format": "pt"})
    loaded = SentenceTransformer(str(folder), model_kwargs={"dtype": torch.float32})
    write_json(folder / "reference.json", reference_of(loaded, TINY_TEXTS))


def write_published() -> None:
    model = SentenceTransformer(PUBLISHED)
    ids = [[text, ids_of(model, text)] for text in PUBLISHED_TEXTS + HARD_TO_TOKENIZE]
    write_json(
        FIXTURES / "published.json", {"id": PUBLISHED, "ids": ids} | reference_of(model, PUBLISHED_TEXTS)
    )


def write_others() -> None:
    # The last text is far longer than ModernBERT's window and MPNet's buckets, yet quick on a software GPU.
    texts = [*PUBLISHED_TEXTS[:-1], PROSE[:900]]
    references = {}
    for name in OTHERS:
        model = SentenceTransformer(name, model_kwargs={"dtype": torch.float32})
        ids = [[text, ids_of(model, text)] for text in HARD_TO_TOKENIZE]
        references[name] = {"ids": ids} | reference_of(model, texts)
    write_json(FIXTURES / "others.json", references)


if __name__ == "__main__":
    logging.disable_progress_bar()
    writers = {"published": write_published, "others": write_others}
    for name in sys.argv[1:] or [*TINY, *writers]:
        writers[name]() if name in writers else write_tiny(name, TINY[name])
