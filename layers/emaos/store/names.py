"""The names that callers choose, and that become parts of keys."""

import re

from emaos.base.encoding import clip
from emaos.base.errors import UserError

ID_PATTERN = "[A-Za-z0-9][A-Za-z0-9_.@-]{0,127}"


def checked_name(kind: str, name: str) -> str:
    """None may hold a separator."""
    if not re.fullmatch(ID_PATTERN, name):
        fix = "use up to 128 letters, digits and _.@-, starting with a letter or digit"
        raise UserError(f"'{clip(name, 60)}' cannot be a {kind}", fix=fix)
    return name
