"""Writes e2e/scores/fixtures/: transformers' logits for tiny and published classifiers and rerankers.

    python e2e/reference/scores.py

Each of a reference's `cases` has an `input`, which is a text or a pair, its `ids`, its `logits`, and
the `label` and `probs` of transformers' text-classification pipeline.
published.json holds one for each Hub id.
"""

import json
import shutil
import string
from pathlib import Path

import torch
from embeddings import BERT, DISTILBERT, HARD_TO_TOKENIZE, MODERNBERT, MPNET, PROSE, ROBERTA, write_json
from recipes import RECIPES
from sentence_transformers import CrossEncoder
from tiny import SPECIAL_TOKENS, randomize, write_tokenizer
from tokenizers import Tokenizer, processors
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    pipeline,
)
from transformers.utils import logging

FIXTURES = Path(__file__).parent.parent / "scores" / "fixtures"
FLOAT32 = {"dtype": torch.float32}

# A token is a byte or a letter, and the limit is 96. The last pairs have one text too long, and then both.
TINY_INPUTS = [
    "Hello",
    "",
    PROSE[:200],
    ["Who?", "ÉTÉ à Paris"],
    ["", "x"],
    ["x", ""],
    [PROSE[:20], PROSE[100:400]],
    [PROSE[100:400], PROSE[:20]],
    [PROSE[:250], PROSE[300:600]],
    [PROSE[300:600], PROSE[:250]],
]
BERLIN = "How many people live in Berlin?"
PUBLISHED = {
    "cross-encoder/ms-marco-MiniLM-L6-v2": [
        [BERLIN, "How many people like cats?"],
        [BERLIN, "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 km²."],
        [BERLIN, "Berlin is well known for its museums."],
        [BERLIN, ""],
        [BERLIN, PROSE + PROSE],
    ],
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": [
        "I loved every minute of it.",
        "A dull, lifeless film.",
        "",
        *HARD_TO_TOKENIZE,
    ],
}

START, END = [(token, 256 + SPECIAL_TOKENS.index(token)) for token in ("<|start|>", "<|end|>")]
FRAMES = {
    "bert": processors.BertProcessing(END, START),
    "roberta": processors.RobertaProcessing(END, START),
    # Qwen3-Embedding's tokenizer ends a text with its padding token, which a classifier then passes over.
    "padded": processors.TemplateProcessing("$A <|pad|>", "$A $B <|pad|>", [("<|pad|>", 256)]),
}
QWEN3 = RECIPES["qwen3"].config | {"pad_token_id": 256}
MOODS = {"id2label": dict(enumerate(["sad", "calm", "glad"]))}
BIASED = {"norm_bias": True, "attention_bias": True, "mlp_bias": True, "classifier_bias": True}

TINY = {
    # With a vocab.txt in place of tokenizer.json, and with token types.
    "bert": {"config": BERT | {"model_type": "bert", "num_labels": 1}},
    "roberta": {"config": ROBERTA | MOODS | {"model_type": "roberta"}, "frame": "roberta"},
    "xlm-roberta": {
        "config": ROBERTA | {"model_type": "xlm-roberta", "num_labels": 1},
        "frame": "roberta",
        "tokenizer": {"truncation_side": "left"},
    },
    "distilbert": {
        "config": DISTILBERT
        | MOODS
        | {"model_type": "distilbert", "problem_type": "multi_label_classification"},
        "frame": "bert",
    },
    "mpnet": {"config": MPNET | {"num_labels": 3, "problem_type": "regression"}, "frame": "roberta"},
    "modernbert": {
        "config": MODERNBERT | BIASED | {"classifier_pooling": "mean", "classifier_activation": "silu"},
        "frame": "bert",
    },
    "qwen3": {"config": QWEN3 | {"num_labels": 1}, "frame": "padded"},
}

PAIR_TEMPLATE = (
    "{% for role in ['system', 'query', 'document'] %}<|im_start|>{{ role }}: "
    "{{ messages | selectattr('role', 'eq', role) | map(attribute='content') | first }}<|im_end|>"
    "{% endfor %}?"
)
# From the model card of Qwen3-Reranker, which tokenises the three parts one by one.
QWEN3_PREFIX = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    'Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
)
QWEN3_BODY = (
    "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    "<Query>: {}\n<Document>: {}"
)
QWEN3_SUFFIX = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
JUDGED = [["Who?", document] for document in ["ÉTÉ à Paris", "", PROSE[:30], PROSE[:600]]]


def rounded(values) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def write_word_piece(folder: Path) -> None:
    """Saved as on Windows, and with no tokenizer class, as old checkpoints are."""
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *letters]
    tokens += [f"##{letter}" for letter in letters]
    (folder / "vocab.txt").write_bytes("".join(f"{token}\r\n" for token in tokens).encode())
    write_json(folder / "tokenizer_config.json", {"model_max_length": 96})


def write_byte_tokenizer(folder: Path, frame, settings: dict, added=()) -> None:
    write_tokenizer(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.post_processor = frame
    tokenizer.add_special_tokens(list(added))
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    usual = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<|pad|>", "model_max_length": 96}
    write_json(folder / "tokenizer_config.json", usual | settings)


def write_model(folder: Path, model_class, settings: dict) -> None:
    torch.manual_seed(0)
    shutil.rmtree(folder, ignore_errors=True)
    model = model_class.from_config(AutoConfig.for_model(**settings))
    randomize(model)
    model.half().save_pretrained(folder)


def reference_of(name: str, inputs: list) -> dict:
    classify = pipeline("text-classification", name, **FLOAT32)
    labels = list(classify.model.config.id2label.values())
    cases = []
    for given in inputs:
        # In a batch, since a lone empty second text would count as none.
        texts = [[given]] if isinstance(given, str) else [[text] for text in given]
        encoded = classify.tokenizer(*texts, truncation=True, return_tensors="pt")
        output = classify.model(**encoded)
        ranked = classify.postprocess(output, top_k=None, _legacy=False)
        probs = {entry["label"]: entry["score"] for entry in ranked}
        cases.append(
            {
                "input": given,
                "ids": encoded["input_ids"][0].tolist(),
                "logits": rounded(output.logits[0]),
                "label": ranked[0]["label"],
                "probs": rounded(probs[label] for label in labels),
            }
        )
    return {"cases": cases}


def write_tiny(name: str, recipe: dict) -> None:
    folder = FIXTURES / name
    write_model(folder, AutoModelForSequenceClassification, recipe["config"])
    if "frame" in recipe:
        write_byte_tokenizer(folder, FRAMES[recipe["frame"]], recipe.get("tokenizer", {}))
    else:
        write_word_piece(folder)
    write_json(folder / "reference.json", reference_of(str(folder), TINY_INPUTS))


def write_judge() -> None:
    """A language model that reranks, as sentence-transformers does and as Qwen3-Reranker's card says."""
    folder = FIXTURES / "judge"
    write_model(folder, AutoModelForCausalLM, QWEN3)
    settings = {"chat_template": PAIR_TEMPLATE, "model_max_length": 400}
    write_byte_tokenizer(folder, processors.ByteLevel(), settings, ["<|im_start|>", "<|im_end|>"])
    definition = json.loads((folder / "tokenizer.json").read_text())
    definition["model"]["vocab"] |= {token["content"]: token["id"] for token in definition["added_tokens"]}
    definition["model"]["vocab"] |= {"yes": 261, "no": 262}
    write_json(folder / "tokenizer.json", definition)
    prompts = {"prompts": {"search": "Find it."}, "default_prompt_name": "search"}
    CrossEncoder(str(folder), **prompts).save(str(folder), create_model_card=False)

    encoder = CrossEncoder(str(folder), model_kwargs=FLOAT32)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    prefix, suffix = (tokenizer.encode(text) for text in (QWEN3_PREFIX, QWEN3_SUFFIX))
    saved, card = [], []
    for pair in JUDGED:
        logit = encoder.predict([pair], activation_fn=torch.nn.Identity())
        ids = encoder.preprocess([pair], prompt="Find it.")["input_ids"][0].tolist()
        saved.append({"input": pair, "ids": ids, "logits": rounded(logit)})
        body = tokenizer.encode(QWEN3_BODY.format(*pair))[: 400 - len(prefix) - len(suffix)]
        logits = encoder.model(torch.tensor([prefix + body + suffix])).logits[0, -1]
        card.append(
            {"input": pair, "ids": prefix + body + suffix, "logits": rounded([logits[261] - logits[262]])}
        )
    write_json(folder / "reference.json", {"cases": saved, "byModelCard": card})


if __name__ == "__main__":
    logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    FIXTURES.mkdir(parents=True, exist_ok=True)
    for name, recipe in TINY.items():
        write_tiny(name, recipe)
    write_judge()
    write_json(
        FIXTURES / "published.json", {name: reference_of(name, inputs) for name, inputs in PUBLISHED.items()}
    )
