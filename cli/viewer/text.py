"""Values as people read them. Whatever a model or a document wrote stays text."""

import json
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from emaos.documents.files import is_file

LONGEST_MARKDOWN = 300_000
MOST_PIECES_TO_COMPARE = 4000

# A link's label can hide where it leads, so links and images are left as they were typed.
_markdown = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])


def markdown(source: str) -> Markup:
    if len(source) > LONGEST_MARKDOWN:
        return Markup("<pre>{}</pre>").format(source)
    tokens = _markdown.parse(source)
    for token in tokens:
        if token.type.startswith("heading_"):  # The page's own headings rank above these.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if alignment := token.attrs.pop("style", None):
            token.attrs["class"] = str(alignment).replace("text-align:", "align-")
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def exact(value: Any) -> Markup:
    """With every character that would be invisible, or would reorder others, spelled out."""

    def spell(match: re.Match[str]) -> str:
        is_hidden = unicodedata.category(match[0]) in ("Cc", "Cf")
        return f'<mark class="hidden">U+{ord(match[0]):04X}</mark>' if is_hidden else match[0]

    return Markup(re.sub(r"[^\t\n\r -~]", spell, str(escape(plain(value)))))


def changes(before: Any, after: Any) -> Markup:
    """The later value, with the words that went and came. Long ones are compared by line."""
    for piece in (r"\S+\s*|\s+", r".*\n|.+", r"(?s).+"):
        old, new = re.findall(piece, plain(before)), re.findall(piece, plain(after))
        if len(old) + len(new) <= MOST_PIECES_TO_COMPARE:
            break
    parts = []
    for kind, a, b, c, d in SequenceMatcher(None, _stripped(old), _stripped(new)).get_opcodes():
        went, came = "".join(old[a:b]), "".join(new[c:d])
        marked = [("span", came)] if kind == "equal" else [("del", went), ("ins", came)]
        parts += [Markup("<{0}>{1}</{0}>").format(tag, words) for tag, words in marked if words]
    return Markup().join(parts)


def _stripped(pieces: list[str]) -> list[str]:
    return [piece.rstrip() for piece in pieces]


def is_table(value: Any) -> bool:
    """Rows with the same few keys and short, plain cells."""
    if not (isinstance(value, list) and value and all(isinstance(row, dict) for row in value)):
        return False
    cells = (cell for row in value for cell in row.values())
    return (
        0 < len(value[0]) <= 8
        and all(row.keys() == value[0].keys() and not is_file(row) for row in value)
        and all(not isinstance(cell, dict | list) and len(str(cell)) < 200 for cell in cells)
    )


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def dollars(amount: Decimal | str) -> str:
    usd = Decimal(amount)
    if 0 < usd < Decimal("0.0001"):
        return "<$0.0001"
    return f"${usd:,.2f}" if usd == round(usd, 2) else f"${usd:,.4f}"


def size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 10**6 else f"{max(1, count // 1000)} kB"


def timestamp(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp()


def clock(moment: str | float) -> str:
    seconds = timestamp(moment) if isinstance(moment, str) else moment
    return f"{datetime.fromtimestamp(seconds).astimezone():%d %b %Y, %H:%M:%S}".lstrip("0")


def label(name: str) -> str:
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentence(message: str) -> Markup:
    """An error's cause or fix, which is written for a terminal."""
    whole = message[:1].upper() + message[1:] + ("" if message.endswith((".", "?")) else ".")
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(whole))))


FILTERS: dict[str, Callable[..., Any]] = {
    "changes": changes,
    "clock": clock,
    "counted": counted,
    "dollars": dollars,
    "duration": duration,
    "exact": exact,
    "label": label,
    "markdown": markdown,
    "number": "{:,}".format,
    "plain": plain,
    "sentence": sentence,
    "size": size,
    "timestamp": timestamp,
}
