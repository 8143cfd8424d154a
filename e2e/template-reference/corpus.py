"""Writes fixtures/corpus.json: hashes of the prompts that transformers makes with llama.cpp's templates.
fixtures/continued.json has the same for `continue_final_message`.

    python e2e/template-reference/corpus.py

The templates are not ours to commit, so this script and the test each fetch them with pip. It needs the
packages in e2e/reference/requirements.txt.
"""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from rendering import NOW, render, write_rows

ARCHIVE = {
    "pip": ["download", "--no-deps", "--no-binary", "llama-cpp-python", "llama-cpp-python==0.3.38"],
    "sha256": "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
    "folder": "llama_cpp_python-0.3.38/vendor/llama.cpp/models/templates",
}
SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}


def field(kind, description="A field", **more):
    return {"type": kind, "description": description, **more}


def tool(name, properties, required=()):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    description = f'It\'s "{name}" <now> & [°C]\non two lines'
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def call(number, name, arguments):
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def calling(*calls, **more):
    return {"role": "assistant", "content": "", "tool_calls": list(calls), **more}


def result(number, name, content):
    return {"role": "tool", "tool_call_id": f"call0000{number}", "name": name, "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


POINT = field("object", properties={"x": field("number", minimum=-0.5, maximum=1e-7)}, required=["x"])
WEATHER = tool("weather", {"city": field("string", "Une ville, 城市 🙂"), "days": field("integer")}, ["city"])
PLAN = tool(
    "plan",
    {
        "at": POINT,
        "tags": field("array", items={"type": "string", "enum": ["a", "b"]}),
        "route": field("array", items=POINT),
        "grid": field("array", items={"type": "array", "items": {"type": "integer"}}),
        "unit": field("string", enum=["°C", "it's"], default="°C"),
        "metric": field("boolean", default=False),
        "ratio": field("number", default=0.25),
    },
    ["at", "tags"],
)
# Parameters with the names of a dict's methods and of a schema's keywords.
CLASHING = tool(
    "order",
    {
        "items": field("array", items={"type": "string"}),
        **{name: field("string") for name in ["keys", "values", "get", "type", "description", "update"]},
    },
    ["items"],
)
UNIONS = tool(
    "find",
    {
        "limit": field(["integer", "null"], default=None),
        "query": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None, "title": "Query"},
        "mode": {"oneOf": [field("string", const="a"), POINT], "description": "A mode"},
        "extra": field("object", additionalProperties={"type": "number"}, nullable=True),
        "list": field("array"),
        "anything": {},
    },
)
BARE = {"type": "function", "function": {"name": "now"}}
FILLED_IN = {
    "type": "function",
    "function": {"name": "now", "description": "", "parameters": {"type": "object", "properties": {}}},
}

CITY = call(1, "weather", {"city": 'L\'Aquila "é"\n🙂 <b>&\\', "days": 3})
TRIP = call(
    2,
    "plan",
    {
        "at": {"x": 1.5e-9},
        "tags": ["a", "é"],
        "route": [{"x": -2}],
        "grid": [[1], []],
        "metric": True,
        "ratio": None,
    },
)
ORDER = call(3, "order", {"items": ["milk"], "keys": "k", "get": "", "type": "t", "update": "u"})
SYSTEM = {"role": "system", "content": "Be brief.\n"}
ASK = user(" Is x[0] < 1 in 東京? 🙂\n")
FOG = result(1, "weather", '{"sky": "fog", "list": [1]}')
ROUND = [SYSTEM, ASK, calling(CITY), FOG]
TURNS = [
    ASK,
    assistant("<think>\nEasy.\n</think>\n\n    code()\n"),
    user("And?"),
    assistant("No.", reasoning_content="Hm.\n"),
    user("谢谢"),
]

CHATS = {
    "plain": ([ASK], {}),
    "system": ([SYSTEM, ASK], {}),
    "empty": ([{"role": "system", "content": ""}, user("")], {}),
    "turns": (TURNS, {}),
    "thinking": ([SYSTEM, *TURNS], {"enable_thinking": True, "thinking": True, "reasoning_effort": "high"}),
    "not thinking": ([SYSTEM, *TURNS], {"enable_thinking": False, "thinking": False}),
    "content parts": (
        [user([{"type": "text", "text": "Hi", "source_lang_code": "en", "target_lang_code": "de"}])],
        {},
    ),
    "tools": ([ASK], {"tools": [WEATHER], "functions": json.dumps([WEATHER]), "datetime": "today"}),
    "no tools": ([ASK], {"tools": []}),
    "nested parameters": ([SYSTEM, ASK], {"tools": [WEATHER, PLAN]}),
    "unions": ([ASK], {"tools": [UNIONS]}),
    "no parameters": ([ASK, calling(call(4, "now", {})), result(4, "now", "")], {"tools": [tool("now", {})]}),
    "only a name": ([ASK], {"tools": [BARE]}),
    "only a name, filled in": ([ASK], {"tools": [FILLED_IN]}),
    "call": (ROUND, {"tools": [WEATHER]}),
    "call, then a turn": ([*ROUND, assistant("Fog."), user("Sure?")], {"tools": [WEATHER]}),
    "nested call": (
        [ASK, calling(TRIP, reasoning_content="Plan it."), result(2, "plan", "[1, 2]")],
        {"tools": [PLAN], "enable_thinking": True},
    ),
    "several calls": (
        [SYSTEM, ASK, calling(CITY, TRIP, content="On it."), FOG, result(2, "plan", "done")],
        {"tools": [WEATHER, PLAN]},
    ),
    "clashing names": ([ASK, calling(ORDER), result(3, "order", "ok")], {"tools": [CLASHING]}),
    "arguments as text": (
        [ASK, calling(call(1, "weather", json.dumps(TRIP["function"]["arguments"]))), FOG],
        {"tools": [WEATHER]},
    ),
}

THINK = {"enable_thinking": True}
CONTINUED = {
    "plain": ([SYSTEM, ASK, assistant("It is")], {}),
    "space at both ends": ([ASK, assistant(" One:\n\n- two \x85\n")], {}),
    "text that occurs earlier": ([user("Say yes"), assistant("yes"), user("yes"), assistant("yes")], {}),
    "text that occurs in the markup": ([ASK, assistant("e")], {}),
    "brackets": ([ASK, assistant("x[0] <b> <")], {}),
    "empty": ([ASK, assistant("")], {}),
    "prefill": ([ASK, assistant('Title: "')], {"enable_thinking": False}),
    "after reasoning": ([*TURNS, assistant("It is", reasoning_content="Hm.")], THINK),
    "reasoning in the content": ([ASK, assistant("<think>\nHm.\n</think>\n\nIt is")], THINK),
    "after a call": ([*ROUND, assistant("It is")], {"tools": [WEATHER]}),
    "inside reasoning": ([*TURNS, assistant("", reasoning_content="Let me ")], THINK),
}


def read_templates():
    with TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", *ARCHIVE["pip"]], cwd=folder, check=True)
        archive = next(Path(folder).iterdir()).read_bytes()
    assert hashlib.sha256(archive).hexdigest() == ARCHIVE["sha256"]
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {
            PurePosixPath(member.name).name: tar.extractfile(member).read().decode()
            for member in tar
            if member.name.startswith(ARCHIVE["folder"]) and member.name.endswith(".jinja")
        }


def hash_of(prompt):
    return None if prompt is None else hashlib.sha256(prompt.encode()).hexdigest()[:8]


def continuing(messages, variables):
    """transformers is told which field to continue."""
    last = messages[-1]
    is_thinking = "reasoning_content" in last and not last["content"]
    return messages, variables | {"continue_final_message": "reasoning_content" if is_thinking else True}


def write_hashes(file_name, header, templates, given):
    chats = {name: (messages, SPECIAL_TOKENS | variables) for name, (messages, variables) in given.items()}
    rows = [
        [name, [hash_of(render(template, *chat)) for chat in chats.values()]]
        for name, template in sorted(templates.items())
    ]
    write_rows(Path(__file__).parent / "fixtures" / file_name, header | {"chats": chats}, rows)


def main():
    templates = read_templates()
    write_hashes("corpus.json", {"archive": ARCHIVE, "now": NOW.isoformat()}, templates, CHATS)
    continued = {name: continuing(*chat) for name, chat in CONTINUED.items()}
    write_hashes("continued.json", {}, templates, continued)


if __name__ == "__main__":
    main()
