"""Writes e2e/loading/quantized/<name>/: matrices as each format's library quantises and dequantises them.

    pip install -r e2e/reference/requirements-quantized.txt
    python e2e/reference/quantized.py [name ...]

A folder is no model: model.safetensors holds a few modules, config.json only the packing's settings, and
unpacked.safetensors the float32 weights under the names and in the shapes that a model would ask for.
Scales are widened to float32 before unpacking, so that the reference has no rounding of its own.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import torch
from safetensors.torch import load_file, save_file

FOLDER = Path(__file__).parent.parent / "loading" / "quantized"
# One width, so that the tests' kernels compile once.
COLUMNS = 256


def random_weight(*rows: int) -> torch.Tensor:
    """As large as a published model's, with columns of unlike sizes and a few outliers."""
    weight = torch.randn(*rows, COLUMNS) * 0.02 * torch.rand(COLUMNS).add(0.3)
    return weight * torch.where(torch.rand_like(weight) < 0.01, 6, 1)


def min_max(weight: torch.Tensor, bits: int, groups: torch.Tensor):
    """A float16 scale and a zero for each row and group, where `groups` gives each column's."""
    members = [weight[:, groups == group] for group in range(groups.max() + 1)]
    least = torch.stack([each.amin(1).clamp(max=0) for each in members], 1)
    greatest = torch.stack([each.amax(1) for each in members], 1)
    scales = ((greatest - least) / (2**bits - 1)).half().float()
    return scales, (-least / scales).round()


def linear_of(weight: torch.Tensor) -> torch.nn.Linear:
    linear = torch.nn.Linear(COLUMNS, len(weight), bias=False)
    linear.weight.data = weight
    return linear


def with_prefix(module: str, tensors: dict) -> dict:
    return {f"{module}.{name}": tensor for name, tensor in tensors.items()}


def mlx(scratch: Path):
    import mlx.core as mx

    usual = {"group_size": 64, "bits": 4, "mode": "affine"}
    modules = {
        "bits4": (usual, mx.bfloat16),
        "bits4_group32": ({"group_size": 32, "bits": 4}, mx.float16),
        "bits2": ({"group_size": 64, "bits": 2}, mx.bfloat16),
        "bits3_group128": ({"group_size": 128, "bits": 3}, mx.bfloat16),
        "bits5_group32": ({"group_size": 32, "bits": 5}, mx.bfloat16),
        "bits6": ({"group_size": 64, "bits": 6}, mx.float32),
        "bits8": ({"group_size": 64, "bits": 8}, mx.bfloat16),
        "mxfp4": ({"group_size": 32, "bits": 4, "mode": "mxfp4"}, mx.bfloat16),
        "mxfp8": ({"group_size": 32, "bits": 8, "mode": "mxfp8"}, mx.bfloat16),
        "mlp.switch_mlp.gate_proj": (usual, mx.bfloat16),
        "mlp.switch_mlp.up_proj": (usual, mx.bfloat16),
    }
    tensors, unpacked = {}, {}
    for module, (settings, dtype) in modules.items():
        weight = mx.array((random_weight(2, 3) if "switch" in module else random_weight(8)).numpy())
        parts = mx.quantize(weight.astype(dtype), **settings)
        tensors |= with_prefix(module, dict(zip(["weight", "scales", "biases"], parts, strict=False)))
        wide = [part.astype(mx.float32) if part.dtype == dtype else part for part in parts]
        unpacked[f"{module}.weight"] = torch.tensor(
            mx.dequantize(*wide, **settings, dtype=mx.float32).tolist()
        )
    halves = [unpacked.pop(f"mlp.switch_mlp.{half}_proj.weight") for half in ("gate", "up")]
    unpacked["mlp.experts.gate_up_proj"] = torch.cat(halves, 1)
    mx.save_safetensors(str(scratch), tensors)
    overrides = {module: settings for module, (settings, _) in modules.items() if settings != usual}
    return usual | overrides, load_file(scratch), unpacked


def compressed_tensors(_):
    from compressed_tensors import quantization
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization.utils import calculate_qparams

    grouped = {"strategy": "group", "group_size": 128}
    modules = {
        "int4": ("pack-quantized", {"num_bits": 4, **grouped}),
        "int4_zeros": ("pack-quantized", {"num_bits": 4, **grouped, "group_size": 32, "symmetric": False}),
        "int3_zeros": ("pack-quantized", {"num_bits": 3, **grouped, "symmetric": False}),
        "int8_packed": ("pack-quantized", {"num_bits": 8, **grouped, "group_size": 64}),
        "int8_rows": ("int-quantized", {"num_bits": 8, "strategy": "channel", "symmetric": False}),
        "fp8_rows": ("float-quantized", {"num_bits": 8, "type": "float", "strategy": "channel"}),
        "mxfp4": (
            "mxfp4-pack-quantized",
            quantization.preset_name_to_scheme("MXFP4A16", []).weights.model_dump(),
        ),
    }
    tensors, unpacked, schemes = {}, {}, {}
    for module, (layout, arguments) in modules.items():
        scheme = quantization.QuantizationScheme(targets=[module], weights=arguments, format=layout)
        weight = random_weight(14).bfloat16()
        groups = weight.view(len(weight), -1, scheme.weights.group_size or COLUMNS)
        scale, zero = calculate_qparams(groups.amin(2), groups.amax(2), scheme.weights)
        compressor = BaseCompressor.get_value_from_registry(layout)
        state = compressor.compress(
            {"weight": weight, "weight_scale": scale, "weight_zero_point": zero}, scheme
        )
        wide = {name: each.float() if each.dtype == torch.bfloat16 else each for name, each in state.items()}
        tensors |= with_prefix(module, state)
        unpacked[f"{module}.weight"] = compressor.decompress(wide, scheme)["weight"]
        schemes[module] = scheme
    config = quantization.QuantizationConfig(config_groups=schemes, format="mixed-precision")
    return config.model_dump(mode="json", exclude_none=True), tensors, unpacked


def awq(_):
    from awq.modules.linear.gemm import WQLinear_GEMM
    from awq.utils.packing_utils import dequantize_gemm

    weight = random_weight(32)
    groups = torch.arange(COLUMNS) // 128
    scales, zeros = min_max(weight, 4, groups)
    # The packer expects weights that are already in range.
    weight = weight.clamp(*((code - zeros[:, groups]) * scales[:, groups] for code in (0, 15)))
    packed = WQLinear_GEMM.from_linear(linear_of(weight), 4, 128, scales=scales.T, zeros=zeros.T)
    unpacked = dequantize_gemm(packed.qweight, packed.qzeros, packed.scales.float(), 4, 128).T
    settings = {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "GEMM", "zero_point": True}
    return settings, with_prefix("bits4", packed.state_dict()), {"bits4.weight": unpacked}


def gptq(_, *, widths=(4,), layout="gptq", act_order=False):
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module

    tensors, unpacked = {}, {}
    for bits in widths:
        weight = random_weight(32)
        # A zero of 0, which the first version of the format cannot take one from without borrowing.
        weight[1] = weight[1].abs()
        groups = (torch.randperm(COLUMNS) if act_order else torch.arange(COLUMNS)).int() // 64
        packed = TorchLinear(bits, 64, False, act_order, COLUMNS, len(weight))
        packed.pack_original(linear_of(weight), *min_max(weight, bits, groups), groups)
        scales, packed.scales = packed.scales, packed.scales.float()
        packed._init_wf_unsqueeze_buffers()
        unpacked[f"bits{bits}.weight"] = super(TorchLinear, packed).dequantize_weight().T
        if layout == "gptq":
            convert_gptq_v2_to_v1_format_module(packed, SimpleNamespace(bits=bits, pack_dtype=torch.int32))
        state = {"qweight": packed.qweight, "qzeros": packed.qzeros, "scales": scales, "g_idx": groups}
        tensors |= with_prefix(f"bits{bits}", state)
    settings = {"bits": widths[0], "group_size": 64, "desc_act": act_order, "checkpoint_format": layout}
    return {"quant_method": "gptq", "sym": False, **settings}, tensors, unpacked


def mxfp4(_):
    """transformers packs only on a GPU. Any bytes are valid, so they are random, and it unpacks them."""
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    blocks = torch.randint(256, (2, 6, COLUMNS // 32, 16), dtype=torch.uint8)
    scales = torch.randint(100, 135, blocks.shape[:-1], dtype=torch.uint8)
    unpacked = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32).transpose(1, 2)
    name = "experts.gate_up_proj"
    return {"quant_method": "mxfp4"}, {f"{name}_blocks": blocks, f"{name}_scales": scales}, {name: unpacked}


def fp8(_):
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    tensors, unpacked = {}, {}
    for name, rows, block in [
        ("blocks.weight", [8], [4, 128]),
        ("whole.weight", [8], None),
        ("stack", [2, 8], [4, 128]),
    ]:
        owner = SimpleNamespace(
            quantization_config=SimpleNamespace(weight_block_size=block, scale_fmt="float")
        )
        packed = Fp8Quantize(owner).convert({name: random_weight(*rows)})
        unpacked[name] = Fp8Dequantize(owner)._dequantize_one(*packed.values())
        tensors |= packed
    return {"quant_method": "fp8", "weight_block_size": [4, 128]}, tensors, unpacked


PACKINGS = {
    "mlx": mlx,
    "compressed-tensors": compressed_tensors,
    "awq": awq,
    "gptq": partial(gptq, widths=(4, 2, 3, 8)),
    "gptq-v2-act-order": partial(gptq, layout="gptq_v2", act_order=True),
    "mxfp4": mxfp4,
    "fp8": fp8,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PACKINGS:
        torch.manual_seed(0)
        folder = FOLDER / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        settings, tensors, unpacked = PACKINGS[name](folder / "model.safetensors")
        (folder / "config.json").write_text(json.dumps({"quantization_config": settings}, indent=2) + "\n")
        save_file(
            {key: each.contiguous().clone() for key, each in tensors.items()}, folder / "model.safetensors"
        )
        save_file(
            {key: each.float().contiguous() for key, each in unpacked.items()},
            folder / "unpacked.safetensors",
        )
