"""Where a run's time went."""

from collections.abc import Iterable, Iterator

from emaos.service.story import Interval, Node


def critical_path(node: Node, now: float) -> list[Node]:
    """The chain of steps that decided when this one ended, with those that contain them."""
    chain: list[Node] = []
    begun = [child for child in node.children if child.start and child.status != "pending"]
    for child in sorted(begun, key=lambda c: (c.end or now, -(c.start or 0)), reverse=True):
        if not chain or _held_up(child, chain[-1]):
            chain.append(child)
    return [node, *(inner for child in reversed(chain) for inner in critical_path(child, now))]


def _held_up(earlier: Node, later: Node) -> bool:
    """`later` needed its output, or its place under `max_concurrent`."""
    if earlier in later.needs:
        return True
    if not (later.batch and later.batch is earlier.batch and later.batch.schedule.limit):
        return False
    was_over = bool(earlier.end and later.start and earlier.end <= later.start)
    return was_over and _slot(earlier) == _slot(later)


def _slot(node: Node) -> int | None:
    return node.record.origin.slot if node.record and node.record.origin else None


def split(path: list[Node], now: float) -> dict[str, float]:
    """The seconds of a critical path by activity. The rest is queues, back-offs and the engine."""
    start, end = path[0].start or now, path[0].end or now
    seconds = dict.fromkeys(("model", "tool", "person"), 0.0)
    spans = (span for node in path for span in node.intervals if span.activity in seconds)
    for activity, length in _without_overlap(spans, start, end):
        seconds[activity] += length
    return {**seconds, "waiting": max(0.0, end - start - sum(seconds.values()))}


def _without_overlap(
    spans: Iterable[Interval], start: float, end: float
) -> Iterator[tuple[str, float]]:
    for span in sorted(spans, key=lambda span: span.start):
        until = min(span.end or end, end)
        if until > start:
            yield span.activity, until - max(span.start, start)
            start = until
