"""Random weights for a config: the parts that families share.

They are drawn so that a difference from transformers means a bug:
- Every matrix is exact in 4 bits and in BF16, so the reference needs no simulated rounding.
- Gains keep the network calm, yet the layers together outweigh the embedding and each one counts.
- Norm weights have random signs, so layers that share matrices still compute unrelated functions.
- Routers read only channels that no layer writes, so rounding cannot flip a choice of experts.
"""

import math

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GROUP = 64
ROUTING_CHANNELS = slice(0, None, 16)

# Standard deviations that the gains aim at. The embedding enters the residual stream at 1.
SCORES = 2.0
ROUTER_LOGITS = 1.5
OUTPUT_LOGITS = 4.0
ALL_ATTENTION = 0.7
ALL_FEED_FORWARD = 1.6

# What each block gives before its output matrix, for inputs of 1.
ATTENTION_OUTPUT = 0.3
GATED_OUTPUT = 0.6
MIXED_EXPERTS_OUTPUT = 0.3


def random_integers(limit, *shape):
    return torch.randint(limit, shape, device=DEVICE, dtype=torch.uint8)


def exact_matrix(shape, deviation):
    """Each group of 64 inputs is (q - zero) * 2^e, with q from 0 to 15 and both ends present."""
    groups = math.prod(shape) // GROUP
    codes = random_integers(16, groups, GROUP)
    lowest = random_integers(GROUP, groups, 1).long()
    codes.scatter_(1, lowest, 0).scatter_(1, lowest ^ 1, 15)
    zero = 7 + random_integers(3, groups, 1) / 2

    # A mix of two neighbouring powers of two reaches any deviation.
    step = deviation / 4.75
    small_step = 2.0 ** math.floor(math.log2(step))
    doubled = torch.rand(groups, 1, device=DEVICE) < ((step / small_step) ** 2 - 1) / 3
    scale = small_step * (1 + doubled.bfloat16())
    return codes.bfloat16().sub_(zero.bfloat16()).mul_(scale).view(shape)


class Weights:
    def __init__(self, config):
        self.config = config
        self.family = config["model_type"]
        self.hidden = config["hidden_size"]
        self.head_size = config.get("head_dim", self.hidden // config["num_attention_heads"])
        self.experts = config.get("num_experts", config.get("num_local_experts"))
        self.is_gemma = self.family.startswith("gemma")
        self.stores_gain_less_one = self.family in ("gemma3_text", "qwen3_5_text")
        self.has_head_norms = self.family in ("qwen3", "qwen3_moe", "gemma3_text")

        score_scale = config.get("attention_multiplier", self.head_size**-0.5)
        self.query_key_gain = math.sqrt(SCORES / (score_scale * math.sqrt(self.head_size)))
        share = 1 / (math.sqrt(config["num_hidden_layers"]) * config.get("residual_multiplier", 1))
        self.attention_gain = ALL_ATTENTION * share
        self.feed_forward_gain = ALL_FEED_FORWARD * share

    def norm(self, size, gain=1.0):
        signs = random_integers(2, size).float() * 2 - 1
        weight = gain * signs * (0.75 + torch.rand(size, device=DEVICE) / 2)
        return (weight - 1 if self.stores_gain_less_one else weight).bfloat16()

    def linear(self, *shape, gain=1.0):
        return exact_matrix(shape, gain / math.sqrt(shape[-1]))

    def output_linear(self, *shape, gain):
        """A matrix that adds to the residual stream."""
        matrix = self.linear(*shape, gain=gain)
        if self.experts:
            matrix[..., ROUTING_CHANNELS, :] = 0
        return matrix

    def router(self):
        matrix = torch.zeros(self.experts, self.hidden, device=DEVICE)
        used = matrix[:, ROUTING_CHANNELS]
        used.copy_(torch.randn_like(used) * ROUTER_LOGITS / math.sqrt(used.shape[1]))
        return matrix.bfloat16()

    def outside_layers(self):
        multiplier = math.sqrt(self.hidden) if self.is_gemma else self.config.get("embedding_multiplier", 1)
        shape = (self.config["vocab_size"], self.hidden)
        gain = OUTPUT_LOGITS * self.config.get("logits_scaling", 1) * multiplier / math.sqrt(self.hidden)
        tensors = {
            "model.embed_tokens.weight": exact_matrix(shape, 1 / multiplier),
            "model.norm.weight": self.norm(self.hidden, gain),
        }
        if not self.config["tie_word_embeddings"]:
            tensors["lm_head.weight"] = exact_matrix(shape, 1 / multiplier)
        return tensors

    def layer_norms(self):
        gains = {"input_layernorm": 1, "post_attention_layernorm": 1}
        if self.is_gemma:
            gains["post_attention_layernorm"] = self.attention_gain
            gains["pre_feedforward_layernorm"] = 1
            gains["post_feedforward_layernorm"] = self.feed_forward_gain
        tensors = {f"{name}.weight": self.norm(self.hidden, gain) for name, gain in gains.items()}
        return tensors | (self.head_norms("q_norm", "k_norm") if self.has_head_norms else {})

    def head_norms(self, *names):
        return {f"self_attn.{name}.weight": self.norm(self.head_size, self.query_key_gain) for name in names}

    def attention(self, head_size=None, *, gated=False):
        """A gate, if there is one, is in the queries' matrix."""
        queries = self.config["num_attention_heads"] * (head_size or self.head_size)
        keys = self.config["num_key_value_heads"] * (head_size or self.head_size)
        query_rows = 2 * queries if gated else queries
        output_gain = self.attention_gain / ATTENTION_OUTPUT
        return {
            "self_attn.q_proj.weight": self.linear(query_rows, self.hidden, gain=self.query_key_gain),
            "self_attn.k_proj.weight": self.linear(keys, self.hidden, gain=self.query_key_gain),
            "self_attn.v_proj.weight": self.linear(keys, self.hidden),
            "self_attn.o_proj.weight": self.output_linear(self.hidden, queries, gain=output_gain),
        }

    def feed_forward(self, width=None):
        width = width or self.config.get("moe_intermediate_size", self.config["intermediate_size"])
        gain = self.feed_forward_gain / (MIXED_EXPERTS_OUTPUT if self.experts else GATED_OUTPUT)
        stack = (self.experts,) if self.experts else ()
        gate, up = (self.linear(*stack, width, self.hidden) for _ in range(2))
        down = self.output_linear(*stack, self.hidden, width, gain=gain)
        if self.family == "granitemoe":
            return {
                "block_sparse_moe.router.layer.weight": self.router(),
                "block_sparse_moe.input_linear.weight": torch.cat([gate, up], dim=1),
                "block_sparse_moe.output_linear.weight": down,
            }
        matrices = {"gate_proj": gate, "up_proj": up, "down_proj": down}
        if not self.experts:
            return {f"mlp.{name}.weight": matrix for name, matrix in matrices.items()}
        return {"mlp.gate.weight": self.router()} | {
            f"mlp.experts.{expert}.{name}.weight": matrix[expert]
            for expert in range(self.experts)
            for name, matrix in matrices.items()
        }
