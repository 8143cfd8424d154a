"""The logits that transformers gives, in float32, for a checkpoint whose layers share matrices."""

import re

import torch
from transformers import AutoConfig, AutoModelForCausalLM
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


def load_model(config, outside, norms, pool):
    """Loads the distinct layers as a short model, then points every layer of the full one at them."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**config), **PLAIN)
    # transformers holds experts under other names and shapes than files do, and loading converts them.
    short, report = type(model).from_pretrained(
        None,
        config=AutoConfig.for_model(**config | {"num_hidden_layers": len(pool)}),
        state_dict=outside | in_layers(pool) | in_layers(norms[: len(pool)]),
        output_loading_info=True,
        **PLAIN,
    )
    if any(report.values()):
        raise ValueError(f"transformers does not take these weights as they are: {report}")

    shared = short.to(DEVICE).state_dict()
    state = {
        name: shared[re.sub(r"(?<=layers\.)\d+", lambda index: str(int(index[0]) % len(pool)), name)]
        for name in model.state_dict()
    }
    state |= {name: tensor.to(DEVICE, torch.float32) for name, tensor in in_layers(norms).items()}
    model.load_state_dict(state, assign=True)
    # These two hold computed buffers, which no state dict carries.
    model.model.embed_tokens = short.model.embed_tokens
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config).to(DEVICE)
    return model.eval()


@torch.no_grad()
def reference_logits(model):
    """Random ids, and the logits after the prompt and after each further id."""
    # The prompt keeps to single characters, so that an engine that takes only text can read it too.
    prompt = torch.randint(len(CHARACTERS), (1, PROMPT_TOKENS))
    ids = torch.cat([prompt, torch.randint(model.config.vocab_size, (1, DECODE_STEPS))], dim=1)
    logits = model(ids.to(DEVICE), use_cache=False, logits_to_keep=DECODE_STEPS + 1).logits
    return ids[0].tolist(), logits[0].cpu()
