"""Text from documents and models, which must stay text in a report."""

import re


def literal(value: object) -> str:
    text = "".join(filter(str.isprintable, " ".join(str("" if value is None else value).split())))
    return re.sub(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
