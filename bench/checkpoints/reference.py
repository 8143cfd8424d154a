"""The logits that transformers gives, in float32, for a checkpoint whose layers share matrices."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.mxfp4 import convert_moe_packed_tensors
from vocabulary import CHARACTERS
from weights import DEVICE

PROMPT_TOKENS = 512
DECODE_STEPS = 4
PLAIN = {"dtype": torch.float32, "attn_implementation": "eager", "experts_implementation": "eager"}


def in_layers(layers):
    return {
        f"model.layers.{index}.{name}": tensor
        for index, tensors in enumerate(layers)
        for name, tensor in tensors.items()
    }


def widen(tensors):
    """On the device in float32, with MXFP4 unpacked by transformers."""
    wide = {}
    for name, tensor in tensors.items():
        if name.endswith("_blocks"):
            stem = name.removesuffix("_blocks")
            packed = tensor.to(DEVICE), tensors[f"{stem}_scales"].to(DEVICE)
            wide[stem] = convert_moe_packed_tensors(*packed, dtype=torch.float32)
        elif not name.endswith("_scales"):
            wide[name] = tensor.to(DEVICE).float()
    return wide


def convert_experts(model, config, outside, pool, layers):
    """transformers holds experts in another form than files do, and loading a short model converts them."""
    short, report = type(model).from_pretrained(
        None,
        config=AutoConfig.for_model(**config | {"num_hidden_layers": len(pool)}),
        state_dict=outside | in_layers(pool) | in_layers(vectors for vectors, _ in layers[: len(pool)]),
        output_loading_info=True,
        **PLAIN,
    )
    if any(report.values()):
        raise ValueError(f"transformers does not take these weights as they are: {report}")
    return [layer.state_dict() for layer in short.model.layers]


@torch.no_grad()
def load_model(config, outside, pool, layers):
    """Builds the model without weights, then points each layer at the set of matrices that it shares."""
    config = {key: value for key, value in config.items() if key != "quantization_config"}
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**config), **PLAIN)
    if config["model_type"] in ("qwen3_moe", "granitemoe"):
        pool = convert_experts(model, config, outside, pool, layers)

    # Rotary frequencies and the like are computed, and no state dict carries them.
    for module in model.modules():
        if buffers := dict(module.named_buffers(recurse=False)):
            for name, buffer in buffers.items():
                setattr(module, name, torch.empty_like(buffer, device=DEVICE))
            model._init_weights(module)

    shared = [widen(matrices) for matrices in pool]
    state = widen(outside) | in_layers(shared[place] | widen(vectors) for vectors, place in layers)
    state.setdefault("lm_head.weight", state["model.embed_tokens.weight"])
    model.load_state_dict(state, assign=True)
    return model.eval()


@torch.no_grad()
def reference_logits(model):
    """Random ids, and the logits after the prompt and after each further id."""
    # The prompt keeps to single characters, so that an engine that takes only text can read it too.
    prompt = torch.randint(len(CHARACTERS), (1, PROMPT_TOKENS))
    ids = torch.cat([prompt, torch.randint(model.config.vocab_size, (1, DECODE_STEPS))], dim=1)
    logits = model(ids.to(DEVICE), use_cache=False, logits_to_keep=DECODE_STEPS + 1).logits
    return ids[0].tolist(), logits[0].cpu()
