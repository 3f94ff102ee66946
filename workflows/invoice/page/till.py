"""Tells a till's receipt, which often has no title, number or labels, from other papers."""

import re

from .figures import Role
from .sheet import Sheet
from .sums import Sums

ROLL_WIDTH = 56
"""The most characters that a till prints on a row."""
_TIME = re.compile(r"(?<![\d:])[0-2]?\d:[0-5]\d(?!\d)")


def is_from_till(sheet: Sheet, sums: Sums) -> bool:
    """It is narrow, has the time of day, and shows its total being paid."""
    total = sums.total
    paid = any(
        figure.row.index > total.row.index
        and not figure.role & Role.SUMS
        and (figure.size == total.size or (figure.role & Role.PAID and figure.size > total.size))
        for figure in sums.summary
    )
    rows = [row.evidence.text for row in sheet.rows if row.page == total.row.page]
    narrow = sum(len(row) > ROLL_WIDTH for row in rows) <= len(rows) / 20
    return paid and narrow and _TIME.search(sheet.text) is not None
