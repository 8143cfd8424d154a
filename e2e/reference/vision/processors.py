"""transformers' processor for each family, over a tiny tokenizer with the family's own special tokens.

The templates are ours. Each treats a list of content parts as the family's published template does.
"""

from dataclasses import dataclass, field
from unittest.mock import patch

import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers.convert_slow_tokenizer import bytes_to_unicode

# An image's text has newlines, which must merge with those around it, as they do in the real vocabularies.
MERGES = [("Ċ", "Ċ"), ("ĊĊ", "Ċ")]
FIRST_SPECIAL_ID = 256 + len(MERGES)


@dataclass
class Family:
    processor: str
    image_processor: str
    # By their names in tokenizer_config.json.
    named_tokens: dict[str, str]
    other_tokens: list[str]
    template: str
    # The keys of config.json that hold a token's id.
    config_tokens: dict[str, str]
    # The parts of the processor that images do not need. Those for video would need torchvision.
    absent: list[str] = field(default_factory=list)
    adds_bos: bool = False

    @property
    def special_tokens(self) -> list[str]:
        return [*self.named_tokens.values(), *self.other_tokens]

    def id_of(self, token: str) -> int:
        return FIRST_SPECIAL_ID + self.special_tokens.index(token)


def parts(image: str, text: str = "part.text") -> str:
    return (
        "{% for part in message.content %}"
        f"{{% if part.type == 'image' %}}{image}{{% elif part.type == 'text' %}}{{{{ {text} }}}}{{% endif %}}"
        "{% endfor %}"
    )


def string_or(string: str, otherwise: str) -> str:
    return f"{{% if message.content is string %}}{string}{{% else %}}{otherwise}{{% endif %}}"


def turns(start: str, turn: str, reply: str) -> str:
    return (
        f"{start}{{% for message in messages %}}{turn}{{{{ '\\n' }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{reply}{{% endif %}}"
    )


def idefics(name: str, content: str, absent: list[str]) -> Family:
    return Family(
        f"{name}Processor",
        f"{name}ImageProcessorPil",
        {"pad_token": "<|im_end|>", "bos_token": "<|im_start|>", "eos_token": "<end_of_utterance>"},
        [
            "<fake_token_around_image>",
            "<image>",
            "<global-img>",
            *(f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)),
        ],
        turns(
            "<|im_start|>", "{{ message.role | capitalize }}:" + content + "<end_of_utterance>", "Assistant:"
        ),
        {"image_token_id": "<image>"},
        absent,
    )


def gemma_template(start: str, end: str, image: str) -> str:
    role = "{{ 'model' if message.role == 'assistant' else message.role }}{{ '\\n' }}"
    content = string_or("{{ message.content | trim }}", parts(image, "part.text | trim"))
    return turns("{{ bos_token }}", start + role + content + end, start + "model{{ '\\n' }}")


IDEFICS_PARTS = "{{ '' if message.content[0].type == 'image' else ' ' }}" + parts("<image>")
IDEFICS3 = idefics("Idefics3", string_or("{{ ' ' + message.content }}", IDEFICS_PARTS), [])
# Given a string, it loops over the characters and writes nothing.
SMOLVLM = idefics("SmolVLM", IDEFICS_PARTS, ["video_processor"])

GEMMA_TOKENS = {"pad_token": "<pad>", "bos_token": "<bos>"}
GEMMA3 = Family(
    "Gemma3Processor",
    "Gemma3ImageProcessorPil",
    {
        **GEMMA_TOKENS,
        "eos_token": "<end_of_turn>",
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<image_soft_token>",
    },
    ["<start_of_turn>"],
    gemma_template("<start_of_turn>", "<end_of_turn>", "<start_of_image>"),
    {
        "boi_token_index": "<start_of_image>",
        "eoi_token_index": "<end_of_image>",
        "image_token_index": "<image_soft_token>",
    },
    adds_bos=True,
)
GEMMA4_MEDIA = {
    "boi_token": "<|image>",
    "eoi_token": "<image|>",
    "image_token": "<|image|>",
    "boa_token": "<|audio>",
    "audio_token": "<|audio|>",
}
GEMMA4 = Family(
    "Gemma4Processor",
    "Gemma4ImageProcessorPil",
    {**GEMMA_TOKENS, "eos_token": "<turn|>", **GEMMA4_MEDIA, "eoa_token": "<audio|>"},
    ["<|turn>", "<|video|>"],
    gemma_template("<|turn>", "<turn|>", "<|image|>"),
    {f"{name}_id": token for name, token in GEMMA4_MEDIA.items()}
    | {"eoa_token_index": "<audio|>", "video_token_id": "<|video|>"},
    ["feature_extractor", "video_processor"],
)

QWEN_MEDIA = {
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
}
QWEN_CONTENT = string_or("{{ message.content }}", parts("<|vision_start|><|image_pad|><|vision_end|>"))
QWEN = Family(
    "Qwen3VLProcessor",
    "Qwen2VLImageProcessorPil",
    {"pad_token": "<|endoftext|>", "eos_token": "<|im_end|>"},
    ["<|im_start|>", *QWEN_MEDIA.values()],
    turns(
        "",
        "<|im_start|>{{ message.role + '\\n' }}" + QWEN_CONTENT + "<|im_end|>",
        "<|im_start|>assistant{{ '\\n' }}",
    ),
    QWEN_MEDIA,
    ["video_processor"],
)


def make_tokenizer(family: Family):
    """A byte's id is its value. The merges and the special tokens follow."""
    symbols = [bytes_to_unicode()[byte] for byte in range(256)] + ["".join(pair) for pair in MERGES]
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(family.special_tokens)
    if family.adds_bos:
        bos = family.named_tokens["bos_token"]
        tokenizer.post_processor = processors.TemplateProcessing(
            single=f"{bos} $A", special_tokens=[(bos, family.id_of(bos))]
        )
    return transformers.TokenizersBackend(tokenizer_object=tokenizer, **family.named_tokens)


def make_processor(family: Family, image_options: dict, options: dict):
    base = getattr(transformers, family.processor)

    class Processor(base):
        def check_argument_for_proper_class(self, name, argument):
            return None if name in family.absent else super().check_argument_for_proper_class(name, argument)

        def to_dict(self):
            return {key: value for key, value in super().to_dict().items() if key not in family.absent}

        def save_pretrained(self, folder):
            present = [name for name in self.get_attributes() if name not in family.absent]
            with patch.object(Processor, "get_attributes", lambda *_: present):
                super().save_pretrained(folder)

        # SmolVLM's own only adds settings for video.
        apply_chat_template = transformers.ProcessorMixin.apply_chat_template

    Processor.__name__ = family.processor
    return Processor(
        image_processor=getattr(transformers, family.image_processor)(**image_options),
        tokenizer=make_tokenizer(family),
        chat_template=family.template,
        **dict.fromkeys(family.absent),
        **options,
    )
