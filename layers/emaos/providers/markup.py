"""Setting data apart in a prompt, so that it cannot pass for the prompt's own structure."""

import re
from html import escape

TAGS = (
    "answer",
    "earlier_calls",
    "feedback",
    "file",
    "handoff",
    "input",
    "memory",
    "previous_answer",
    "task",
    "tool_call",
    "tool_result",
)
_OUR_TAG = re.compile(rf"<(?=\s*/?\s*(?:{'|'.join(TAGS)})[\s>])", re.IGNORECASE)


def section(tag: str, body: str, **attributes: str) -> str:
    assert tag in TAGS
    head = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items() if value)
    return f"<{tag}{head}>\n{_OUR_TAG.sub('&lt;', body)}\n</{tag}>"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
