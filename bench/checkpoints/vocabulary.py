"""A byte-level BPE vocabulary of any size. Past the ASCII characters, token n reads " n"."""

CHARACTERS = [chr(code) for code in range(ord("!"), ord("~") + 1)]
END = "<|end|>"
SPACE, NEWLINE = "Ġ", "Ċ"
MERGES = [f"{SPACE} {SPACE}"]


def tokens(size):
    """The last token ends a reply."""
    characters = CHARACTERS + [SPACE, NEWLINE, SPACE * 2]
    return characters + [f"{SPACE}{index}" for index in range(len(characters), size - 1)] + [END]


def tokenizer_json(size):
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    vocabulary = {token: index for index, token in enumerate(tokens(size))}
    return {
        "version": "1.0",
        "added_tokens": [{"id": size - 1, "content": END, **flags}],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": MERGES},
    }
