"""The budget table: each call reserves its worst case first, and settles after.

A row's `usd` and `tokens` count what is spent and what is held together, so one conditional
update enforces a cap. Each update is idempotent by itself. None is a transaction, since
transactions on one row would make parallel steps conflict.
"""

import contextlib
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from emaos.base.errors import Interrupted
from emaos.spec.models import Tokens
from emaos.store.records import FORMAT, JournalId, Row, Stored
from emaos.store.run_store import RunStore
from emaos.store.table import Refused, Table

RUN = "run"
FULL_WIDTH = 1000


class Cap(BaseModel):
    scope: str
    """`run`, `step#PATH` or `day#DATE`."""
    usd: Decimal | None = None
    tokens: int | None = None
    agents: int | None = None


class Hold(Stored):
    id: str
    """The same for every try of one call, so that a successor finds what a dead worker held."""
    nonce: str
    usd: Decimal
    input: int
    output: int = 0
    scopes: list[str]
    expires: float
    path: str = ""
    journal_id: JournalId = 0
    key: str = ""
    """With the two above, where its reply is journalled. One outside any run has none."""
    generation: int = 0
    resumes: int = 0


class Spending(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: Decimal = Decimal(0)


class NoRoomYet(Exception):
    """The call may fit once those in flight have settled."""


class AlreadyHeld(Exception):
    def __init__(self, hold: Hold) -> None:
        self.hold = hold


def today(usd: Decimal) -> Cap:
    return Cap(scope=f"day#{datetime.now(UTC).date()}", usd=usd)


class Ledger:
    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._table = Table(store.deployment, "budget")

    def reserve(self, hold: Hold, caps: Sequence[Cap], concurrency: int) -> None:
        """Hold the amount under every cap, or under none. The run's own cap comes first."""
        for done, cap in enumerate(caps):
            try:
                self._reserve(hold, cap, concurrency)
            except BaseException:
                self._settle(hold, hold.scopes[:done], None, Decimal(0))
                raise

    def _reserve(self, hold: Hold, cap: Cap, concurrency: int) -> None:
        wanted: dict[str, Any] = {"usd": hold.usd, "tokens": hold.input + hold.output}
        room = {k: limit - wanted[k] for k in wanted if (limit := getattr(cap, k)) is not None}
        conditions = ["attribute_exists(#holds)", "attribute_not_exists(#holds.#id)"]
        conditions += [f"#{name} <= :{name}_room" for name in room]
        if cap.scope == RUN:
            conditions += ["size(#holds) < #width", "size(#holds) < :concurrency"]
        try:
            self._table.update(
                *self._key(cap.scope),
                "SET #holds.#id = :hold ADD #usd :usd, #tokens :tokens",
                " AND ".join(conditions),
                {"id": hold.id},
                hold=hold.model_dump_json() if cap.scope == hold.scopes[0] else hold.nonce,
                concurrency=concurrency,
                **wanted,
                **{f"{name}_room": amount for name, amount in room.items()},
            )
        except Refused as refusal:
            row = refusal.row
            if not row:
                self._open(cap.scope)
                return self._reserve(hold, cap, concurrency)
            if held := row["holds"].get(hold.id):
                if hold.nonce in held:  # The SDK repeated a request that had gone through.
                    return None
                if cap.scope == RUN:
                    raise AlreadyHeld(Hold.model_validate_json(held)) from refusal
            if cap.scope != RUN and self._lose_expired(row):
                return self._reserve(hold, cap, concurrency)
            spent = {"usd": row["spent_usd"], "tokens": row["input_tokens"] + row["output_tokens"]}
            for name in room:
                if spent[name] > room[name]:
                    raise _exceeded(cap, name, spent[name], wanted[name]) from refusal
            raise NoRoomYet from refusal
        return None

    def _lose_expired(self, row: Row) -> bool:
        """A hold that belongs to no run has no watchdog. It is booked once it is in the way."""
        whole = (Hold.model_validate_json(held) for held in row["holds"].values() if "{" in held)
        expired = [hold for hold in whole if hold.expires < time.time()]
        for hold in expired:
            self.settle(hold, Tokens(input=hold.input, output=hold.output), hold.usd)
        return bool(expired)

    def settle(self, hold: Hold, tokens: Tokens, usd: Decimal) -> None:
        self._settle(hold, hold.scopes, tokens, usd)

    def release(self, hold: Hold) -> None:
        self._settle(hold, hold.scopes, None, Decimal(0))

    def _settle(self, hold: Hold, scopes: list[str], used: Tokens | None, usd: Decimal) -> None:
        tokens = used or Tokens()
        for scope in reversed(scopes):  # The run's row goes last: it knows of the others.
            with contextlib.suppress(Refused):
                self._table.update(
                    *self._key(scope),
                    "REMOVE #holds.#id ADD #usd :usd_back, #tokens :tokens_back, #spent_usd :usd, "
                    "#input_tokens :input, #output_tokens :output, #calls :calls, #width :calls",
                    "contains(#holds.#id, :nonce)",
                    {"id": hold.id},
                    nonce=hold.nonce,
                    usd_back=usd - hold.usd,
                    tokens_back=tokens.input + tokens.output - hold.input - hold.output,
                    usd=usd,
                    input=tokens.input,
                    output=tokens.output,
                    calls=int(used is not None and hold.output > 0),  # An embedding has none.
                )

    def narrow(self) -> None:
        """Halve the calls that may be in flight. Each success then allows one more."""
        width = max(1, len(self.holds()) // 2)
        self._set_width(width, "#width > :width")

    def stop(self) -> None:
        """Let no more calls start, however many are still to settle."""
        self._open(RUN)
        self._set_width(-FULL_WIDTH, None)

    def go_on(self) -> None:
        self._set_width(FULL_WIDTH, "#width < :one")

    def _set_width(self, width: int, condition: str | None) -> None:
        with contextlib.suppress(Refused):
            change = "SET #width = :width"
            self._table.update(*self._key(RUN), change, condition, width=width, one=1)

    def claim_agents(self, paths: set[str], caps: Sequence[Cap]) -> str | None:
        """Count these model-created steps, once each. Returns why not, if they do not fit."""
        limited = [cap for cap in caps if cap.agents is not None and paths]
        while limited:
            keys = [(self._key(cap.scope)[0], f"agents#{cap.scope}") for cap in limited]
            writes = []
            for cap, key in zip(limited, keys, strict=True):
                known: set[str] = (self._table.get(*key) or {}).get("paths", set())
                if len(known | paths) > (cap.agents or 0):
                    left = (cap.agents or 0) - len(known - paths)
                    return f"budget.agents is {cap.agents}, which leaves room for {left} more"
                row = {"format": FORMAT, "paths": known | paths}
                unchanged = "size(#paths) = :size" if known else "attribute_not_exists(pk)"
                writes.append(self._table.put(*key, row, unchanged, size=len(known)))
            with contextlib.suppress(Refused):
                self._table.write(*writes)
                break
        return None

    def holds(self) -> list[Hold]:
        row = self._table.get(*self._key(RUN)) or {}
        return [Hold.model_validate_json(hold) for hold in row.get("holds", {}).values()]

    def usage(self) -> Spending:
        row = self._table.get(*self._key(RUN))
        return Spending.model_validate({**row, "usd": row["spent_usd"]}) if row else Spending()

    def _open(self, scope: str) -> None:
        counters = ("usd", "tokens", "spent_usd", "input_tokens", "output_tokens", "calls")
        row: Row = {**dict.fromkeys(counters, 0), "holds": {}, "width": FULL_WIDTH}
        row["format"] = FORMAT
        with contextlib.suppress(Refused):
            self._table.write(self._table.insert(*self._key(scope), row))

    def _key(self, scope: str) -> tuple[str, str]:
        is_daily = scope.startswith("day#")
        return (f"{self._store.tenant}##days" if is_daily else self._store.pk), scope


def _exceeded(cap: Cap, name: str, spent: Decimal, wanted: Decimal | int) -> Interrupted:
    kind, _, which = cap.scope.partition("#")
    setting, fix = {
        "run": (f"budget.{name}", f"resume with a larger --budget-{name}"),
        "step": (f"budget.{name} of step '{which}'", "raise it in the workflow"),
        "ahead": ("the share for running ahead", "wait"),
        "day": ("the tenant's daily_usd", "resume tomorrow, or raise it in emaos.yaml"),
    }[kind]
    amounts = [f"{Decimal(n).normalize():,f}" for n in (getattr(cap, name), spent, wanted)]
    message = "{} is {}: {} is spent, and the next call may take {}".format(setting, *amounts)
    return Interrupted("budget_exceeded", f"{message}; {fix}, or lower the agent's max_tokens")
