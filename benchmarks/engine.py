"""The engine's own time and memory: `python -m benchmarks.engine [NAME…]`."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

from benchmarks.stack import machine, scripted_stack
from emaos.spec.catalog import Traits
from emaos.spec.format import RunBudget
from emaos.spec.models import Tokens
from emaos.store.blobs import Ref
from emaos.store.breakers import BREAKERS, Breaker
from emaos.store.budget import RUN, Cap, Hold, Ledger, today
from emaos.store.calls import CallRecord, CallRequest
from emaos_local import stack
from tests.support.harness import Harness, until

Figures = Iterator[tuple[str, str]]


def seconds(work: Callable[[], object], times: int = 1) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return median(once() for _ in range(times))


def agents(count: int, marker: str, *, chained: bool = False) -> dict[str, object]:
    steps = [
        {"id": f"s{n}", "agent": "a", "task": f"[[step=s{n} {marker}]]"}
        | ({"depends_on": f"s{n - 1}"} if chained and n else {})
        for n in range(count)
    ]
    return {"agents": {"a": {"max_tokens": 800}}, "steps": steps}


def warm_calls(app: Harness, workflow: object, **script: list[object]) -> list[dict[str, float]]:
    for _ in range(2):
        app.standin.reset()
        app.script(**script)
        assert app.run(workflow).status == "complete"
    return app.calls()


def megabytes() -> float:
    """Proportional set size, which counts a page that processes share once."""
    emulator = psutil.Process(stack.status()["pid"])
    return (
        sum(p.memory_full_info().pss for p in (emulator, *emulator.children(recursive=True))) / 1e6
    )


def commands(app: Harness) -> Figures:
    yield "`emaos --help`", f"{seconds(lambda: app.cli('--help'), 5):.2f} s"
    stack.down()
    yield "`emaos up`, with a full cache", f"{seconds(lambda: app.cli('up')):.1f} s"


def hop(app: Harness) -> Figures:
    calls = warm_calls(app, agents(30, "sleep=0.1 out=800", chained=True))
    gap = median(after["start"] - before["end"] for before, after in pairwise(calls))
    yield "From one step's reply to the next one's request", f"{gap * 1000:.0f} ms"


def width(app: Harness) -> Figures:
    run_id = app.start(agents(20, "sleep=3"))
    until(lambda: sum(call["end"] is None for call in app.calls()) == 20)
    yield "Memory with 20 calls in flight", f"{megabytes():,.0f} MB"
    app.wait(run_id)
    calls = warm_calls(app, agents(100, "sleep=3"))
    span = max(call["end"] for call in calls) - min(call["start"] for call in calls)
    yield "100 parallel calls of 3 s, under one budget", f"{span:.1f} s"


def supervisor(app: Harness) -> Figures:
    steps = [{"id": f"w{n}", "agent": "a", "task": "[[step=worker sleep=5]]"} for n in range(4)]
    workflow = {
        "agents": {"a": {}},
        "steps": [{"supervisor": {"task": "[[step=boss]]", "workers": "a"}}],
    }
    first, *_, last = warm_calls(app, workflow, boss=[{"json": {"steps": steps}}, "Report."])
    yield (
        "A supervisor's four 5 s workers, from its plan to its report",
        f"{last['start'] - first['end']:.2f} s",
    )


def guards(app: Harness) -> Figures:
    store, budget = app.client.service().store("guards"), RunBudget()
    ledger, caps = (
        Ledger(store),
        [Cap(scope=RUN, usd=budget.usd, tokens=budget.tokens), today(budget.usd)],
    )
    hold = Hold(
        id="h",
        nonce="n",
        usd=0,
        input=1,
        output=1,
        scopes=[cap.scope for cap in caps],
        path="",
        journal_id=1,
        key="",
        expires=0,
    )

    def around_a_model_call() -> None:
        ledger.reserve(hold, caps, 200)
        ledger.settle(hold, Tokens(input=1, output=1), hold.usd)

    def around_a_tool_call() -> None:
        request = CallRequest(id="c", name="tool", arguments=Ref(text="{}"), traits=Traits())
        row = store.calls.get(store.pk, BREAKERS) or {}
        breaker = Breaker(store, CallRecord(request=request, step="", resumes=0), row)
        breaker.lets_through()
        breaker.note(failed=False)

    yield "Budget guards around a model call", f"{seconds(around_a_model_call, 51) * 1000:.1f} ms"
    yield "Circuit breaker around a tool call", f"{seconds(around_a_tool_call, 51) * 1000:.1f} ms"


def items(app: Harness, count: int = 1000) -> Figures:
    def stored() -> int:
        return sum(
            path.stat().st_size for path in Path(os.environ["EMAOS_HOME"], "data").rglob("*")
        )

    step = {"tool": "echo", "with": {"value": "${{ item }}"}}
    workflow = {"steps": [{"fan_out": {"over": "${{ input.items }}", "step": step}}]}
    app.run(workflow, {"items": [0] * 50})
    storage, began = stored(), time.perf_counter()
    run = app.client.wait(app.start(workflow, {"items": list(range(count))}))
    took = time.perf_counter() - began
    assert run.output == list(range(count)), json.dumps(run["error"])
    each = f"{(stored() - storage) / 1000 / count:.1f} kB stored"
    yield (
        f"A fan-out of {count:,} tool items",
        f"{took:.0f} s; for each item {took / count * 1000:.0f} ms, {each}",
    )


def many_items(app: Harness) -> Figures:
    return items(app, 10_000)


MEASURES = {f.__name__: f for f in (commands, hop, width, supervisor, guards, items, many_items)}

if __name__ == "__main__":
    with scripted_stack() as harness:
        for measure in sys.argv[1:] or MEASURES:
            harness.standin.reset()
            for label, figure in MEASURES[measure](harness):
                print(f"| {label} | {figure} |", flush=True)
    print(machine(), file=sys.stderr)
