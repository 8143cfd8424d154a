"""make_speech_onnx.py FOLDER: adds onnx/ to a folder of Whisper, for Transformers.js.

The graphs, in float16 and in float32, have the inputs and outputs of the published exports, and ONNX
Runtime's fused attention.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

FILE_SUFFIXES = {np.float16: "_fp16", np.float32: ""}
OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
IR_VERSION = 10
MASKED = -10_000
KINDS = ("key", "value")


class Builder:
    """Collects nodes. Constants belong to the outermost graph, so that the branches of an If share them."""

    def __init__(self, weights, dtype):
        self.weights, self.dtype = weights, dtype
        self.element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.nodes, self.constants, self.value_count = [], {}, 0

    def new_name(self):
        self.value_count += 1
        return f"value_{self.value_count}"

    def op(self, kind, *inputs, outputs=None, **attributes):
        """Returns the name of the first output."""
        outputs = outputs or [self.new_name()]
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs[0]

    def constant(self, name, array):
        if name not in self.constants:
            self.constants[name] = numpy_helper.from_array(array, name)
        return name

    def integers(self, *values):
        return self.constant(f"integers{values}", np.array(values, np.int64))

    def weight(self, name):
        return self.constant(name, self.weights[f"model.{name}"].astype(self.dtype))

    def parameters(self, name):
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def linear(self, name, hidden):
        matrix = self.constant(
            f"{name}.transposed", self.weights[f"model.{name}.weight"].T.astype(self.dtype)
        )
        product = self.op("MatMul", hidden, matrix)
        has_bias = f"model.{name}.bias" in self.weights
        return self.op("Add", product, self.weight(f"{name}.bias")) if has_bias else product

    def norm(self, name, hidden):
        return self.op("LayerNormalization", hidden, *self.parameters(name))

    def add_attention(self, name, hidden, heads, *, memory=(), extra_inputs=(), present=()):
        """`memory` has the keys and values of cross-attention, as [batch, heads, frames, head size]."""
        normed = self.norm(f"{name}_layer_norm", hidden)
        queries = self.linear(f"{name}.q_proj", normed)
        keys, values = memory or (self.linear(f"{name}.{kind[0]}_proj", normed) for kind in KINDS)
        attended = self.op(
            "MultiHeadAttention",
            *(queries, keys, values, *extra_inputs),
            outputs=[self.new_name(), *present],
            domain="com.microsoft",
            num_heads=heads,
        )
        return self.op("Add", hidden, self.linear(f"{name}.out_proj", attended))

    def add_mlp(self, layer, hidden):
        inner = self.linear(f"{layer}.fc1", self.norm(f"{layer}.final_layer_norm", hidden))
        return self.op("Add", hidden, self.linear(f"{layer}.fc2", self.op("Gelu", inner)))

    def take_graph(self, name, inputs, outputs):
        nodes, self.nodes = self.nodes, []
        return helper.make_graph(nodes, name, inputs, outputs)

    def take_model(self, name, inputs, outputs):
        graph = self.take_graph(name, inputs, outputs)
        graph.initializer.extend(self.constants.values())
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)


def float32_value(name, *shape):
    """Transformers.js gives and takes float32, except in the KV cache."""
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch_size", *shape])


def build_encoder(builder, config):
    op, frames = builder.op, config["max_source_positions"]
    hidden = op("Cast", "input_features", to=builder.element_type)
    for name, stride in [("encoder.conv1", 1), ("encoder.conv2", 2)]:
        hidden = op("Gelu", op("Conv", hidden, *builder.parameters(name), pads=[1, 1], strides=[stride]))
    hidden = op("Transpose", hidden, perm=[0, 2, 1])
    hidden = op("Add", hidden, builder.weight("encoder.embed_positions.weight"))
    for index in range(config["encoder_layers"]):
        layer = f"encoder.layers.{index}"
        hidden = builder.add_attention(f"{layer}.self_attn", hidden, config["encoder_attention_heads"])
        hidden = builder.add_mlp(layer, hidden)
    op(
        "Cast",
        builder.norm("encoder.layer_norm", hidden),
        to=TensorProto.FLOAT,
        outputs=["last_hidden_state"],
    )
    return builder.take_model(
        "encoder",
        [float32_value("input_features", config["num_mel_bins"], 2 * frames)],
        [float32_value("last_hidden_state", frames, config["d_model"])],
    )


def cache_values(builder, config, prefix):
    heads = config["decoder_attention_heads"]
    return [
        helper.make_tensor_value_info(
            f"{prefix}.{index}.{side}.{kind}",
            builder.element_type,
            ["batch_size", heads, f"{prefix}_{side}_length", config["d_model"] // heads],
        )
        for index in range(config["decoder_layers"])
        for side in ("decoder", "encoder")
        for kind in KINDS
    ]


def decoder_outputs(builder, config, prefix=""):
    logits = float32_value(f"{prefix}logits", 1, config["vocab_size"])
    return [logits, *cache_values(builder, config, f"{prefix}present")]


def build_decoder_branch(builder, config, *, has_cache):
    """Reads one token if there is a cache. Otherwise reads the prompt, and projects the encoder's output."""
    op, integers, heads = builder.op, builder.integers, config["decoder_attention_heads"]
    head_size = config["d_model"] // heads
    branch = "step" if has_cache else "prompt"
    count = op("Shape", "input_ids", start=1)
    if has_cache:
        start = op("Shape", "past_key_values.0.decoder.key", start=2, end=3)
    else:
        start = integers(0)
        audio = op("Cast", "encoder_hidden_states", to=builder.element_type)
        triangle = np.triu(np.full([1, 1, *[config["max_target_positions"]] * 2], MASKED, builder.dtype), 1)
        corner = integers(0, 0), op("Concat", count, count, axis=0), integers(2, 3)
        causal_mask = op("Slice", builder.constant("causal_mask", triangle), *corner)

    positions = op("Slice", builder.weight("decoder.embed_positions.weight"), start, op("Add", start, count))
    hidden = op("Add", op("Gather", builder.weight("decoder.embed_tokens.weight"), "input_ids"), positions)
    for index in range(config["decoder_layers"]):
        layer = f"decoder.layers.{index}"
        present, present_memory, past, memory = (
            [f"{prefix}.{index}.{side}.{kind}" for kind in KINDS]
            for prefix in (f"{branch}.present", "past_key_values")
            for side in ("decoder", "encoder")
        )
        for kind, name in zip(KINDS, present_memory, strict=True):
            if has_cache:
                # Transformers.js keeps the prompt's cross-attention keys and values, and ignores these.
                empty = numpy_helper.from_array(np.zeros([0, heads, 1, head_size], builder.dtype))
                op("Constant", value=empty, outputs=[name])
            else:
                projected = builder.linear(f"{layer}.encoder_attn.{kind[0]}_proj", audio)
                split = op("Reshape", projected, integers(0, 0, heads, head_size))
                op("Transpose", split, perm=[0, 2, 1, 3], outputs=[name])
        # The operator's inputs go on with a bias, a padding mask, an additive mask, and the KV cache.
        extra_inputs = ["", "", "", *past] if has_cache else ["", "", causal_mask]
        hidden = builder.add_attention(
            f"{layer}.self_attn", hidden, heads, extra_inputs=extra_inputs, present=present
        )
        hidden = builder.add_attention(
            f"{layer}.encoder_attn", hidden, heads, memory=memory if has_cache else present_memory
        )
        hidden = builder.add_mlp(layer, hidden)

    last = hidden if has_cache else op("Slice", hidden, integers(-1), count, integers(1))
    logits = builder.linear("decoder.embed_tokens", builder.norm("decoder.layer_norm", last))
    op("Cast", logits, to=TensorProto.FLOAT, outputs=[f"{branch}.logits"])
    return builder.take_graph(branch, [], decoder_outputs(builder, config, f"{branch}."))


def build_decoder(builder, config):
    step, prompt = (build_decoder_branch(builder, config, has_cache=each) for each in (True, False))
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch_size", "tokens"]),
        float32_value("encoder_hidden_states", config["max_source_positions"], config["d_model"]),
        *cache_values(builder, config, "past_key_values"),
        helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]),
    ]
    outputs = decoder_outputs(builder, config)
    names = [value.name for value in outputs]
    builder.op("If", "use_cache_branch", outputs=names, then_branch=step, else_branch=prompt)
    return builder.take_model("decoder", inputs, outputs)


def main(folder):
    config = json.loads((folder / "config.json").read_text())
    weights = load_file(folder / "model.safetensors")
    (folder / "onnx").mkdir(exist_ok=True)
    for dtype, suffix in FILE_SUFFIXES.items():
        for name, build in [("encoder_model", build_encoder), ("decoder_model_merged", build_decoder)]:
            onnx.save(build(Builder(weights, dtype), config), folder / "onnx" / f"{name}{suffix}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
