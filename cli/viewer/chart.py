"""The timeline's rows, and the scale that they are drawn to."""

import time
from itertools import count

from emaos.service.story import Node
from emaos.service.timeline import critical_path, split

ROWS = 120
_ROUND_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800)


class Chart:
    def __init__(self, top: Node, *, in_full: bool = False) -> None:
        self.now = time.time()
        path = critical_path(top, self.now)
        self.critical, self.split = set(path), split(path, self.now)
        self.start = top.start or self.now
        self.length = max((top.end or self.now) - self.start, 0.001)
        self.steps = list(top.walk())[1:]
        self.rows = self.steps if in_full else self._most_telling()
        self.has_discarded = any(s.activity == "discarded" for n in self.rows for s in n.intervals)
        self._depth = len(top.ancestors) + 1

    def _most_telling(self) -> list[Node]:
        def dullness(node: Node) -> tuple[bool, bool, int]:
            is_routine = node.status in ("complete", "skipped", "pending")
            return is_routine, node not in self.critical, len(node.ancestors)

        kept = sorted(self.steps, key=dullness)[:ROWS]
        shown = {outer for node in kept for outer in (node, *node.ancestors)}
        return [node for node in self.steps if node in shown]

    def depth(self, node: Node) -> int:
        return len(node.ancestors) - self._depth

    def bar(self, start: float, end: float | None) -> tuple[float, float]:
        """Its left edge and its width, in percent."""
        left, right = (
            min(max(100 * (moment - self.start) / self.length, 0), 100)
            for moment in (start, end or self.start + self.length)
        )
        return round(left, 2), round(max(right - left, 0.15) if right else 0, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        steps = (s for part in (_ROUND_SECONDS, (3600 << n for n in count())) for s in part)
        step = next(step for step in steps if self.length / step <= 7)
        unit, name = (3600, "h") if step >= 3600 else (60, "min") if step >= 60 else (1, "s")
        moments = [n * step for n in range(int(0.94 * self.length / step) + 1)]
        return [(round(100 * at / self.length, 2), f"{at / unit:g} {name}") for at in moments]
