"""Writes expected.json: the ids, texts and prompts that transformers gives, for e2e/accuracy/text.test.ts.

    python e2e/text-reference/make.py && npx biome format --write e2e/text-reference

It needs the packages in e2e/reference/requirements.txt.
"""

import json
import tempfile
from datetime import datetime
from pathlib import Path
from unittest.mock import Mock

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
NOW = datetime(2025, 3, 4, 15, 6, 7)

TEXTS = [
    "",
    "Hello, world!",
    " the leading space , and one before a stop . It is n't cleaned up",
    "  two spaces\n\n\ttab\r\nCRLF  ",
    "龘龘 你好，世界",
    "👨‍👩‍👧‍👦 🇫🇷 naïve cafe\u0301",
    "\ufeffa byte order mark, and \ufffd itself",
    "a \ufeffmark after a space, and a next line \x85\x85 twice!\x85",
    "3.14159 + 1,000,000 =  42 in 2025",
    "def f(x):\n    return x**2  # I'LL square\n",
    "<s>the <|im_start|>control</s> tokens<|end_of_text|>",
]

TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": 'It\'s the "weather" <now> [°C]',
        "parameters": {
            "type": "object",
            "properties": {"days": {"type": ["number", "null"], "default": None}},
        },
    },
}

CHATS = [
    {
        "messages": [{"role": "user", "content": "if a<b: x[0] = '<p>' # <|no|>"}],
        "variables": {"tools": [TOOL]},
    },
    {"messages": [{"role": "user", "content": "What is the capital of France?"}]},
    {
        "messages": [
            {"role": "system", "content": "Answer in French."},
            {"role": "user", "content": "  Write code 🙂\n"},
            {"role": "assistant", "content": "<think>\nEasy.\n</think>\n\n    indented()\n"},
            {"role": "user", "content": "谢谢"},
        ]
    },
    {
        "messages": [{"role": "user", "content": "Be brief."}],
        "variables": {"controls": {"length": "short"}, "enable_thinking": False},
    },
]

QUESTION = {"role": "user", "content": "the end"}
CONTINUED = [
    [QUESTION, {"role": "assistant", "content": content}]
    for content in ["the end", "end", "", " a list:\n\n", "the ", 'Title: "', "龘 x[0] <"]
]
# For the tokenizers that have no published template. It trims, as Llama's and Gemma's do.
TRIMMING = (
    "{% for m in messages %}{{ bos_token }}{{ m.role }}: {{ m.content | trim }}{{ eos_token }}{% endfor %}"
)

# What published templates do that a JavaScript Jinja may get wrong.
TEMPLATE = r"""{{ bos_token }}{{ strftime_now('%a %A %d %-d %b %B %m %y %Y %H %I:%M:%S %p %%') }}
{% if tools is not none %}tools{% endif %}
{% for message in messages %}
    {% set parts = {'last': message.content.split('</think>')[-1].lstrip('\n').rstrip('\n🙂')} %}
    {% generation %}[{{ message.role.strip('sur') }}]{{ parts['last'] }}{% endgeneration %}
{{ message.content.strip() | tojson }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}[reply]{% endif %}
{% if enable_thinking is defined and enable_thinking is false %}<think></think>{% endif %}
"""

# Each is rendered alone, with `tool` and `nothing`, which is None.
SNIPPETS = [
    "{{ tool }} {{ tool | string }} {{ [true, none, 1.5, 'it\\'s', 'a\\nb'] }}",
    "{{ true }} {{ nothing }} {{ missing }} {{ 1.0 }} {{ 'a' ~ false ~ nothing ~ 2.0 ~ missing }}",
    "{{ nothing | string }} {{ missing | upper }} {{ ['a'] | upper }} {{ nothing | trim }}",
    "{{ 'xax' | trim('x') }} {{ [tool] | map(attribute='type') | list }} {{ missing | items | list }}",
    "{{ '🙂' | length }} {{ missing | length }} {{ tool | length }} {{ 'ab' | list }} {{ tool | list }}",
    "{{ [3, 1] | min }} {{ [3, 1] | max }} {{ [3, 1] | sum }} {{ [none, true] | join('-') }} {{ '-' * 3 }}",
    "{{ ['a', ''] | select | list }} {{ ['a', 'b'] | reject('in', ['a']) | list }}",
    "{{ ['a', 'b'] | reject('equalto', 'b') | map('upper') | join }}",
    "{{ ', '.join(['a', 'b']) }} {{ '🙂ab'.find('b') }} {{ 'a'.find('b') }} {{ 'a\\n\\nb\\n'.splitlines() }}",
    "{{ '' == 0 }} {{ nothing == missing }} {{ [1] == [1] }} {{ tool != {} }} {{ true == 1 }} {{ '1' == 1 }}",
    "{{ tool is iterable }} {{ nothing is iterable }} {{ 1 is not iterable }} {{ range(5, 0, -2) | list }}",
    "{% for x in missing %}a{% else %}b{% endfor %}{% for x in 'cd' %}{{ x }};{% endfor %}",
    "{% macro m() %}[{{ caller() }}]{% endmacro %}{% call m() %}{{ false }}{% endcall %}",
    "{{ '<{}{}>{{}}'.format('a', none) }} {{ '{1}{0}{1}'.format(1, 2) }} {{ '%s %d%%' | format([1], 2) }}",
    "{{ 'a/b/'.rsplit('/', 1) }} {{ 'aaa'.rsplit('aa') }} {{ 'a/b'.rsplit('/', 0) }} {{ ''.rsplit('/', 3) }}",
    "{{ dict(a=1, b=[none]) }} {{ dict({'a': 1}, b=2) | tojson }} {{ dict() is mapping }}",
]


def sentencepiece(style):
    """A small vocabulary with byte fallback, set up as Llama 2, Mistral or Gemma set up theirs."""
    merges = [("▁", "t"), ("h", "e"), ("▁t", "he"), ("▁", "▁"), ("▁", "a")]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokens += [*"▁abcdefghijklmnopqrstuvwxyz,.", *(left + right for left, right in merges)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(tokens[:3])
    if style == "mistral":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        prepend = [normalizers.Prepend("▁")] if style == "llama" else []
        tokenizer.normalizer = normalizers.Sequence([*prepend, normalizers.Replace(" ", "▁")])
    strip = [] if style == "gemma" else [decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), *strip]
    )
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )


def observe(tokenizer):
    texts = []
    for text in TEXTS:
        ids = tokenizer.encode(text, add_special_tokens=False)
        texts.append({"ids": ids, "documentIds": tokenizer.encode(text), "decoded": tokenizer.decode(ids)})
    chats = []
    for chat in CHATS:
        options = {"add_generation_prompt": True, **chat.get("variables", {})}
        chats.append(
            {
                "prompt": tokenizer.apply_chat_template(chat["messages"], tokenize=False, **options),
                "ids": tokenizer.apply_chat_template(chat["messages"], return_dict=False, **options),
            }
        )
    typed = tokenizer.encode(TEXTS[-1], add_special_tokens=False, split_special_tokens=True)
    template = TRIMMING if tokenizer.chat_template == TEMPLATE else None
    continued = tokenizer.apply_chat_template(
        CONTINUED, chat_template=template, continue_final_message=True, return_dict=False
    )
    observed = {"eosId": tokenizer.eos_token_id, "texts": texts, "chats": chats, "typedIds": typed}
    return observed | {"continuedIds": continued}


def saved_files(tokenizer):
    """The files as text, with JSON on one line."""
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        texts = {path.name: path.read_text("utf-8") for path in sorted(Path(folder).iterdir())}
    return {
        name: json.dumps(json.loads(text), separators=(",", ":")) if name.endswith(".json") else text
        for name, text in texts.items()
    }


def main():
    # Templates print the date, so the clock is stopped.
    chat_template_utils.datetime = Mock(now=lambda: NOW)
    # This class follows tokenizer.json. For SmolLM2, AutoTokenizer in transformers 5 picks GPT2Tokenizer,
    # which drops the file's splitting of digits and so encodes a run of spaces before a number differently.
    load = PreTrainedTokenizerFast.from_pretrained
    results = [{"name": name, **observe(load(name))} for name in PUBLISHED]
    for style in ["llama", "mistral", "gemma"]:
        tokenizer = sentencepiece(style)
        results.append({"name": f"{style}-style", "files": saved_files(tokenizer), **observe(tokenizer)})
    variables = {"tool": TOOL, "nothing": None}
    render = chat_template_utils.render_jinja_template
    snippets = [[source, render([[]], chat_template=source, **variables)[0][0]] for source in SNIPPETS]
    expected = {"now": NOW.isoformat(), "texts": TEXTS, "chats": CHATS, "tokenizers": results}
    expected |= {"snippetVariables": variables, "snippets": snippets}
    expected |= {"continued": CONTINUED, "trimmingTemplate": TRIMMING}
    Path(__file__).with_name("expected.json").write_text(json.dumps(expected), "utf-8")


if __name__ == "__main__":
    main()
