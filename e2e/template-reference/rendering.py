"""What the scripts of this folder share."""

import json
from datetime import datetime
from unittest.mock import Mock

from transformers.utils import chat_template_utils

NOW = datetime(2025, 3, 4, 15, 6, 7)
chat_template_utils.datetime = Mock(now=lambda: NOW)


def render(template, messages, variables):
    """The prompt of `apply_chat_template`, or None if that fails."""
    options = {"add_generation_prompt": "continue_final_message" not in variables, **variables}
    try:
        return chat_template_utils.render_jinja_template([messages], chat_template=template, **options)[0][0]
    except Exception:
        return None


def write_rows(path, header, rows):
    """Writes JSON with a line for each row, so that a diff shows what changed."""
    lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    path.write_text(f'{json.dumps(header, ensure_ascii=False)[:-1]}, "rows": [\n{lines}\n]}}\n', "utf-8")
