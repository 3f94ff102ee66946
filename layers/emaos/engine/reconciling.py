"""Settling what a dead worker left reserved."""

import contextlib
import time
from decimal import Decimal

from pydantic import BaseModel

from emaos.providers.messages import Reply
from emaos.spec.models import Tokens
from emaos.store.budget import Hold, Ledger
from emaos.store.events import ModelLost
from emaos.store.journal import Journal
from emaos.store.run_store import RunStore, VersionConflict


class PaidReply(BaseModel):
    """The journal's entry for a model call."""

    nonce: str
    usd: Decimal
    reply: Reply


def reconcile(store: RunStore, *, everything: bool = False) -> int:
    """Settle holds that have a reply or have expired. Returns how many are still in flight."""
    holds, now = Ledger(store).holds(), time.time()
    return sum(not close(store, hold, or_lose=everything or hold.expires < now) for hold in holds)


def close(store: RunStore, hold: Hold, *, or_lose: bool, why: str = "its worker died") -> bool:
    """Settle by the journalled reply. Without one, `or_lose` books the worst case as spent."""
    journal = Journal(store, hold.path, hold.journal_id)
    paid = journal.read(hold.key, PaidReply)
    if paid and paid.nonce == hold.nonce:
        Ledger(store).settle(hold, paid.reply.tokens, paid.usd)
        return True
    if or_lose:
        tokens = Tokens(input=hold.input, output=hold.output)
        lost = ModelLost(hold.path, reason=why, tokens=tokens, usd=str(hold.usd))
        with contextlib.suppress(VersionConflict):
            journal.write(f"lost:{hold.nonce}", store.blobs.save(why), [lost])
        Ledger(store).settle(hold, tokens, hold.usd)
    return or_lose
