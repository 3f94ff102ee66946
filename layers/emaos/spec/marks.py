"""Text that was meant as an expression, and would pass for plain text."""

import re
from dataclasses import dataclass

_ROOT = r"(input|item|steps)"
_BRACES = re.compile(r"(?:\$\s*)?\{\{([^}]{0,300})\}{0,2}|\$\s*\{([^{}]{0,300})\}{1,2}")
_READS_ROOT = re.compile(
    rf"(?:^[-$.\s{{]*|[(\[,|&!=<>:?+]\s*){_ROOT}(?:\.[\w\"*]|\s*(?:-?$|[\[\]|&),<>]|[=!]=))"
)
# Code and JSON are full of single braces, so these count only around a bare path.
_SINGLE = re.compile(rf"\{{(?:{_ROOT}|\s*{_ROOT}(?:\.[\w\"-]+|\[[\w*'\"-]*\])+\s*)\}}")
_JINJA_VARIABLE = re.compile(rf"\{{%-?\s*(?:for|set)\s+(?:\w+,\s*)?{_ROOT}\b")


@dataclass
class Mistake:
    written: str

    @property
    def cause(self) -> str:
        return f"'{self.written}' is not an expression, so it would never be filled in"

    @property
    def fix(self) -> str:
        meant = "${{ " + self.written.strip("${}. \n") + " }}"
        return f"write {meant}, or {quoted(self.written)} for the text itself"


def mistyped(text: str) -> Mistake | None:
    """The first braces in this plain text that name what expressions can read."""
    own = set(_JINJA_VARIABLE.findall(text))
    for match in _BRACES.finditer(text):
        if set(_READS_ROOT.findall(match[1] or match[2] or "")) - own:
            return Mistake(match[0])
    for match in _SINGLE.finditer(text):
        if (match[1] or match[2]) not in own:
            return Mistake(match[0])
    return None


def quoted(text: str) -> str:
    """The expression that gives this text."""
    return "${{ '" + text.replace("'", "\\'") + "' }}"
