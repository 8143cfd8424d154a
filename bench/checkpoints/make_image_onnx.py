"""make_image_onnx.py FOLDER: adds onnx/ to a folder of SmolVLM, for Transformers.js, in float16."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from make_onnx import fix_head_size
from transformers import AutoModelForImageTextToText, AutoTokenizer, LlamaConfig, LlamaForCausalLM

DECODER = "decoder_model_merged_fp16.onnx"


class Encoder(torch.nn.Module):
    """Whole tiles need no mask, and their positions are in order. Transformers.js gives and takes float32."""

    def __init__(self, model):
        super().__init__()
        self.vision, self.connector = model.vision_model, model.connector

    def forward(self, pixel_values):
        embeddings = self.vision.embeddings
        patches = embeddings.patch_embedding(pixel_values[0].half()).flatten(2).transpose(1, 2)
        hidden = patches + embeddings.position_embedding.weight
        for layer in self.vision.encoder.layers:
            hidden = hidden + attend(layer.self_attn, layer.layer_norm1(hidden))
            hidden = hidden + layer.mlp(layer.layer_norm2(hidden))
        return self.connector(self.vision.post_layernorm(hidden)).float()


class FusedAttention(torch.autograd.Function):
    """ONNX Runtime's own operator, which its WebGPU backend runs as flash attention."""

    @staticmethod
    def forward(_, queries, keys, values, heads):
        return values.clone()

    @staticmethod
    def symbolic(graph, queries, keys, values, heads):
        output = graph.op("com.microsoft::MultiHeadAttention", queries, keys, values, num_heads_i=heads)
        return output.setType(values.type())


def attend(attention, hidden):
    projected = (project(hidden) for project in (attention.q_proj, attention.k_proj, attention.v_proj))
    return attention.out_proj(FusedAttention.apply(*projected, attention.num_heads))


class Embedder(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.table = model.text_model.embed_tokens

    def forward(self, input_ids):
        return self.table(input_ids).float()


def export(module, example, path, input_name, output_name):
    axes = {input_name: {1: "count"}}
    names = {"input_names": [input_name], "output_names": [output_name]}
    torch.onnx.export(module, (example,), path, **names, dynamic_axes=axes, opset_version=20, dynamo=False)


def build_decoder(model, folder, work):
    """As a Llama that takes embeddings, through onnxruntime-genai's builder."""
    config = LlamaConfig(**model.config.text_config.to_dict() | {"architectures": ["LlamaForCausalLM"]})
    llama = LlamaForCausalLM(config)
    llama.model, llama.lm_head = model.model.text_model, model.lm_head
    llama.save_pretrained(work / "llama")
    AutoTokenizer.from_pretrained(folder).save_pretrained(work / "llama")
    builder = Path(find_spec("onnxruntime_genai").origin).parent / "models" / "builder.py"
    paths = ["-i", work / "llama", "-o", work, "-c", work / "cache"]
    options = ["--extra_options", "exclude_embeds=true", "prune_lm_head=true", "hf_token=false"]
    subprocess.run([sys.executable, builder, *paths, "-p", "fp16", "-e", "webgpu", *options], check=True)
    fix_head_size(work / "model.onnx", config.head_dim)
    decoder = onnx.load(work / "model.onnx")
    take_float32(decoder.graph, "inputs_embeds")
    onnx.save(decoder, folder / "onnx" / DECODER)


def take_float32(graph, name):
    for node in graph.node:
        node.input[:] = [f"{name}_half" if each == name else each for each in node.input]
    graph.node.insert(0, onnx.helper.make_node("Cast", [name], [f"{name}_half"], to=onnx.TensorProto.FLOAT16))
    next(
        value for value in graph.input if value.name == name
    ).type.tensor_type.elem_type = onnx.TensorProto.FLOAT


def main(folder):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForImageTextToText.from_pretrained(folder).to(device, torch.float16).eval()
    (folder / "onnx").mkdir(exist_ok=True)
    side = model.config.vision_config.image_size
    tile, ids = (
        torch.zeros(1, 1, 3, side, side, device=device),
        torch.zeros(1, 2, dtype=torch.long, device=device),
    )
    export(
        Encoder(model.model), tile, folder / "onnx/vision_encoder_fp16.onnx", "pixel_values", "image_features"
    )
    export(Embedder(model.model), ids, folder / "onnx/embed_tokens_fp16.onnx", "input_ids", "inputs_embeds")
    with TemporaryDirectory(dir=folder) as work:
        build_decoder(model, folder, Path(work))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
