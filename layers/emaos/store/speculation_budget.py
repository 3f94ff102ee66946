"""The part of a run's budget that work ahead of the critic may put at risk.

Such a call reserves under one more cap, a tenth of the run's. What it spent comes back to that
cap when its work is kept, so the cap bounds what is wasted and what may yet be.
"""

from collections.abc import Sequence

from emaos.spec.format import RunBudget
from emaos.store.budget import RUN, Cap
from emaos.store.records import FORMAT, Speculation, Write
from emaos.store.run_store import RunStore
from emaos.store.table import Table

SCOPE = "ahead"
TOLERATED_LOSSES = 2
_SCORE = "ahead#score"


def cap(budget: RunBudget) -> Cap:
    return Cap(scope=SCOPE, usd=budget.usd / 10, tokens=budget.tokens // 10)


def is_worthwhile(store: RunStore, budget: RunBudget) -> bool:
    """Only while under half the cap is used, and not where rejections are frequent."""
    rows = Table(store.deployment, "budget").get_many(store.pk, [RUN, _SCORE])
    used, score = rows.get(RUN, {}), rows.get(_SCORE, {})
    has_room = 2 * used.get("usd", 0) <= budget.usd and 2 * used.get("tokens", 0) < budget.tokens
    return bool(has_room and score.get("lost", 0) <= max(TOLERATED_LOSSES, score.get("won", 0)))


def won(store: RunStore, kept: Sequence[Speculation]) -> list[Write]:
    """To be saved with the records whose work is kept, so that it counts once."""
    if not kept:
        return []
    table, writes = Table(store.deployment, "budget"), _score(store, "won", len(kept))
    if tokens := sum(ahead.tokens for ahead in kept):
        change = "ADD #usd :usd, #spent_usd :usd, #tokens :tokens, #input_tokens :tokens"
        usd = sum(ahead.usd for ahead in kept)
        writes.append(table.change(store.pk, SCOPE, change, usd=-usd, tokens=-tokens))
    return writes


def lost(store: RunStore) -> list[Write]:
    return _score(store, "lost", 1)


def _score(store: RunStore, outcome: str, count: int) -> list[Write]:
    change = f"SET #format = :format ADD #{outcome} :count"
    table = Table(store.deployment, "budget")
    return [table.change(store.pk, _SCORE, change, count=count, format=FORMAT)]
