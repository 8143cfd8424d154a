"""Writes e2e/graph/fixtures/: PyTorch's result for each operation of shaderlm/graph, and a tiny XGLM.

    python e2e/reference/graph.py

operations.safetensors holds `<case>/inputs/<name>`, `<case>/weights/<name>` and `<case>/outputs/<name>`.
e2e/graph/operations.ts builds the same graphs.
"""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from tiny import build, randomize, write_tokenizer
from torch.nn import functional

FIXTURES = Path(__file__).parent.parent / "graph" / "fixtures"
# Not a whole number of vectors.
WIDTH = 13
ACTIVATIONS = {
    "relu": torch.relu,
    "gelu": functional.gelu,
    "geluTanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
XGLM = {
    "model_type": "xglm",
    "vocab_size": 263,
    "max_position_embeddings": 512,
    "d_model": 32,
    "ffn_dim": 24,
    "num_layers": 2,
    "attention_heads": 2,
}


def arithmetic():
    a, b, column = torch.randn(2, 3, WIDTH), torch.randn(3, WIDTH), torch.randn(2, 1, 1)
    row = torch.randn(WIDTH)
    base = torch.tensor([-2.5, -2, -1, -0.5, 0, 0, 0, 0.5, 2, -3, -3, 1e-3, 7])
    exponent = torch.tensor([[3.0], [-2.0], [0.0]])
    outputs = {
        "add": a + b,
        "subtract": column - a,
        "multiply": a * row,
        "divide": (a * 1e37) / (b * 1e38),
        "power": (base**exponent).expand(2, 3, WIDTH),
        "chain": 2 ** ((1 / (a * a + 1) - column) * b),
    }
    return {"a": a, "b": b, "column": column, "base": base, "exponent": exponent}, {"row": row}, outputs


def activations():
    x = torch.randn(3, WIDTH) * torch.tensor([[1], [5], [100]])
    return {"x": x}, {}, {name: function(x) for name, function in ACTIVATIONS.items()}


def norms():
    x = torch.randn(4, WIDTH) * torch.tensor([[1], [30], [0.1], [1]]) + torch.tensor([[0], [0], [0], [50]])
    gain, bias, mean, variance = torch.randn(WIDTH), torch.randn(WIDTH), torch.randn(WIDTH), torch.rand(WIDTH)
    outputs = {
        "softmax": x.softmax(-1),
        "layerNorm": functional.layer_norm(x, [WIDTH], gain, bias, eps=0.03),
        "batchNorm": functional.batch_norm(x, mean, variance, gain, bias, eps=0.03),
        "rmsNorm": functional.rms_norm(x[:, 1:], [WIDTH - 1], eps=0.03),
    }
    return {"x": x}, {"gain": gain, "bias": bias, "mean": mean, "variance": variance}, outputs


def linear():
    x, weight, bias = torch.randn(5, 24), torch.randn(WIDTH, 24) / 3, torch.randn(WIDTH)
    y = functional.linear(x, weight, bias)
    outputs = {name: function(y) for name, function in ACTIVATIONS.items()}
    return {"x": x}, {"weight": weight, "bias": bias}, outputs


def positions():
    x, table = torch.randn(2, 5, 16), torch.randn(7, 16)
    frequencies = 0.5 ** torch.arange(8.0)
    angles = (torch.arange(5.0)[:, None] * frequencies).expand(2, 5, 8)
    late = angles + 2 * frequencies
    first, second = x.chunk(2, -1)
    outputs = {
        "sinusoids": torch.cat([late.sin(), late.cos()], -1),
        "interleaved": torch.stack([angles.sin(), angles.cos()], -1).flatten(-2),
        "learned": x + table[2:],
        "rotated": torch.cat(
            [first * angles.cos() - second * angles.sin(), second * angles.cos() + first * angles.sin()], -1
        ),
    }
    return {"x": x}, {"table": table}, outputs


def attention():
    """Two sequences, each longer than a tile of keys. They share their keys and values by broadcasting."""
    query, key, value = torch.randn(2, 67, 16), torch.randn(67, 16), torch.randn(67, 16)
    outputs = {
        name: functional.scaled_dot_product_attention(
            query, key[None], value[None], is_causal=name == "causal"
        )
        for name in ["causal", "bidirectional"]
    }
    return {"query": query, "key": key, "value": value}, {}, outputs


@torch.no_grad()
def write_xglm() -> None:
    """reference.json holds `ids`, and the `logits` after each of several `lengths` of them."""
    folder = FIXTURES / "xglm"
    model = build(XGLM)
    randomize(model)
    model.half().save_pretrained(folder)
    write_tokenizer(folder)
    model = type(model).from_pretrained(folder, dtype=torch.float32)
    ids, lengths = torch.randint(XGLM["vocab_size"], (71,)), [1, 70, 71]
    logits = model(ids[None]).logits[0]
    rows = [[round(value, 4) for value in logits[length - 1].tolist()] for length in lengths]
    reference = {"ids": ids.tolist(), "lengths": lengths, "logits": rows}
    (folder / "reference.json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    torch.manual_seed(0)
    tensors = {
        f"{case.__name__}/{group}/{name}": tensor.contiguous().clone()
        for case in [arithmetic, activations, norms, linear, positions, attention]
        for group, named in zip(["inputs", "weights", "outputs"], case(), strict=True)
        for name, tensor in named.items()
    }
    FIXTURES.mkdir(exist_ok=True)
    save_file(tensors, FIXTURES / "operations.safetensors")
    write_xglm()
