"""What a large input costs to refuse or to take, and what a page of a large run costs.

python -m benchmarks.sizes [--items 200 3000]
"""

import argparse
import contextlib
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.stack import machine, scripted_stack
from emaos.base.errors import UserError
from tests.http.callers import Api, Bucket
from tests.support.harness import Harness

PROJECT = Path(__file__).parents[1] / "tests" / "http" / "project"
IDLE = "steps: [{id: idle, tool: echo, when: false, with: {value: 1}}]"
WIDE = """
steps:
  - id: each
    fan_out: {over: "${{ input.items }}", step: {tool: echo, when: false, with: {value: 1}}}
"""
SHAPES: dict[str, Callable[[int], Any]] = {
    "text": lambda size: "請" * (size // 3),
    "records": lambda size: [{"id": 10**6 + n, "tags": ["a", "b"]} for n in range(size // 32)],
    "digits": lambda size: [1] * (size // 2),
}


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    began = time.perf_counter()
    with contextlib.suppress(UserError):
        work(*arguments)
    return time.perf_counter() - began


def inputs(app: Harness) -> None:
    bucket, workflow, file = Bucket(app.tenant), app.write(IDLE), app.folder / "input.json"
    for shape, make in SHAPES.items():
        given = {"value": make(60_000_000)}
        file.write_text(json.dumps(given, ensure_ascii=False, separators=(",", ":")))
        python = seconds(app.client.start, workflow, given)
        cli = seconds(app.cli, "start", workflow, "--input", f"@{file}")
        bucket.drop(f"echo/{shape}.json", file.read_bytes())
        s3 = seconds(bucket.result, f"echo/{shape}.json")
        taken = seconds(app.client.start, workflow, {"value": make(40_000_000)})
        print(f"{shape}: 60 MB refused by Python in {python:.2f} s, the CLI {cli:.2f} s, ", end="")
        print(f"S3 {s3:.2f} s; 40 MB started in {taken:.2f} s", flush=True)
        while app.client.list(status="running"):
            time.sleep(0.5)


def pages(app: Harness, items: int) -> None:
    run = app.client.run(app.write(WIDE), {"items": [*range(items)]})
    get, times = partial(Api.of(app.tenant).get, f"/runs/{run.id}"), []
    for query in ({"limit": 1}, {"limit": 100}, {"limit": 100, "after": f"each/{items - 101}"}):
        times.append(statistics.median(seconds(partial(get, **query)) for _ in range(7)) * 1000)
    print(f"{items:,} items: 1 step {times[0]:.0f} ms, the first 100 {times[1]:.0f} ms, ", end="")
    print(f"the last 100 {times[2]:.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="*", default=[200, 3000])
    sizes = parser.parse_args().items
    with scripted_stack(PROJECT) as app:
        for items in sizes:
            pages(app, items)
        inputs(app)
    print(machine())


if __name__ == "__main__":
    main()
