"""What the state machines carry."""

from enum import StrEnum, auto

from pydantic import BaseModel

WATCH_SECONDS = 15


class Route(StrEnum):
    """Where a handler sends its state machine next."""

    DONE = auto()
    WAIT = auto()
    # The step machine's, each to a function or a phase.
    EXECUTE = auto()
    PLAN = auto()
    PREPARE = auto()
    CRITICISE = auto()
    TOOLS = auto()
    RECALL = auto()
    CHILDREN = auto()
    # A pattern's: its start, how its children ended, and whether it takes another turn.
    CONDUCT = auto()
    ENDED = auto()
    FAILED = auto()
    AGAIN = auto()
    ENOUGH = auto()
    LAST = auto()


class Ticket(BaseModel):
    """Names and counters only: no user's text ever enters an execution's history."""

    tenant: str
    run_id: str
    path: str
    generation: int
    next: Route
    then: Route = Route.DONE
    """Where to return to from tools, children or a wait."""
    seconds: int = 0
    calls: list[str] = []
    made: list[str] = []
    """The calls with side effects that the tools have just seen to."""
    deadline: float = 0
    batch: str | None = None
    turn: int = 0
    """The stage or round that a pattern has reached."""
    hops: int = 0
    waits: int = 0
    errors: int = 0
    has_faulted: bool = False
    alive_until: float = 0


class WatchTicket(BaseModel):
    """What a run's watchdog carries. It ends at a round with no seconds to wait."""

    tenant: str
    run_id: str
    id: str
    seconds: int = WATCH_SECONDS
    rounds: int = 0
