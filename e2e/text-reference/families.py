"""Renders each family's published chat templates with transformers, for templates.large.test.ts.

    pip install --no-deps trl==1.20.0
    python e2e/text-reference/families.py

The templates come from Hugging Face's trl package and from the Hub. They are not ours to commit, so the
result goes to the tests' cache. It also needs the packages in e2e/reference/requirements.txt.
"""

import json
import os
from importlib.metadata import distribution
from pathlib import Path
from unittest.mock import Mock

from make import NOW
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

FROM_TRL = """
    gemma gemma3 gemma4 gemma4_v10 gptoss lfm2 lfm2_v2 lfm2_v3 lfm2_2_5_v4 llama3 llama3_1 llama3_2
    mistral mistral_medium_3_5 phi3 phi4_mini qwen2_5 qwen3 qwen3_instruct_2507 qwen3_thinking_2507
    qwen3_coder qwen3_coder_v2 qwen3_5_nothink qwen3_5_think qwen3_6
"""
FROM_HUB = ["HuggingFaceTB/SmolLM3-3B", "ibm-granite/granite-3.1-1b-a400m-instruct"]

PROPERTIES = {
    "at": {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]},
    "city": {"type": "string", "description": 'It\'s a "city" <here>'},
    "days": {"type": ["integer", "null"], "default": None},
    "metric": {"type": "boolean"},
    "tags": {"type": "array", "items": {"type": "string"}},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "Now", "parameters": PARAMETERS}}
]
VALUES = {"at": {"x": 1.5}, "city": 'L\'Aquila "é"\n🙂', "days": 3, "metric": True, "tags": ["a", "b"]}

ASKING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": " Is x[0] < 1?\n"}]
CALLING = {
    "role": "assistant",
    "content": "",
    "reasoning_content": "Hm.",
    "tool_calls": [
        {"id": "abcdefghi", "type": "function", "function": {"name": "weather", "arguments": VALUES}}
    ],
}
RESULT = {"role": "tool", "tool_call_id": "abcdefghi", "content": '{"sky": "fog"}'}
THINKING = {"enable_thinking": True, "tools": TOOLS}
CHATS = [
    (ASKING[1:], {}),
    ([*ASKING, {"role": "assistant", "content": "    code\n"}, ASKING[1]], {"enable_thinking": False}),
    (ASKING, THINKING),
    ([*ASKING, CALLING, RESULT], THINKING),
    ([*ASKING, CALLING, RESULT, {"role": "assistant", "content": "Fog."}, ASKING[1]], {"tools": TOOLS}),
]


def render(template, messages, variables, add_generation_prompt=True):
    """None if the template refuses the chat."""
    tokens = {"bos_token": "<s>", "eos_token": "</s>"}
    try:
        return chat_template_utils.render_jinja_template(
            [messages],
            chat_template=template,
            add_generation_prompt=add_generation_prompt,
            **tokens,
            **variables,
        )[0][0]
    except chat_template_utils.jinja2.TemplateError:
        return None


def observe(name, template):
    prompts = [render(template, messages, variables) for messages, variables in CHATS]
    # What the template writes for a call is what the model was taught to write.
    taught = render(template, [*ASKING, CALLING], THINKING, add_generation_prompt=False) or ""
    reply = taught[len(os.path.commonprefix([taught, prompts[2] or ""])) :]
    return {
        "name": name,
        "template": template,
        "prompts": prompts,
        "reply": reply if "weather" in reply else None,
    }


def main():
    chat_template_utils.datetime = Mock(now=lambda: NOW)
    folder = Path(distribution("trl").locate_file("trl/chat_templates"))
    templates = {name: (folder / f"{name}.jinja").read_text("utf-8") for name in FROM_TRL.split()}
    templates |= {name: PreTrainedTokenizerFast.from_pretrained(name).chat_template for name in FROM_HUB}
    families = [observe(name, template) for name, template in templates.items()]
    cache = Path(os.environ.get("SHADERLM_TEST_CACHE") or Path.home() / ".cache" / "shaderlm-tests")
    cache.mkdir(parents=True, exist_ok=True)
    expected = {"now": NOW.isoformat(), "chats": CHATS, "values": VALUES, "families": families}
    (cache / "families.json").write_text(json.dumps(expected), "utf-8")


if __name__ == "__main__":
    main()
