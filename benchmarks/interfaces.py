"""Times each pattern through each interface, and each command, at two sizes.

    python -m benchmarks.interfaces [NAME…]

The model answers at once, so the times are emaos's own. Inputs are random, and new in each run.
"""

import json
import random
import shutil
import string
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.api_and_inbox import Api
from benchmarks.engine import seconds
from benchmarks.stack import PROJECT, machine, scripted_stack
from tests.invoice.cases import CLERK
from tests.invoice.papers import as_pdf
from tests.invoice.test_pages import long_invoice
from tests.support.harness import Harness

Json = dict[str, Any]

POLL_SECONDS = 0.05
WRITE = {"agent": "a", "task": "${{ input.text }} [[step=write out=300]]"}


def graph(size: int) -> list[Json]:
    return [
        {
            "id": f"s{n}",
            **WRITE,
            "depends_on": [f"s{m}" for m in random.sample(range(n), min(n, 2))],
        }
        for n in range(size)
    ]


def fan_out(step: Json, size: int, **more: Any) -> list[Json]:
    return [{"fan_out": {"over": [*range(size)], "step": step, **more}}]


PATTERNS: dict[str, tuple[int, Callable[[int], list[Json]]]] = {
    "graph": (10, graph),
    "critic": (5, lambda n: [{**step, "critic": {"rubric": "Good."}} for step in graph(n)]),
    "pipeline": (5, lambda n: [{"pipeline": {"stages": [WRITE] * n}}]),
    "fan-out": (20, lambda n: fan_out(WRITE, n, merge="synthesize")),
    "sub-workflow": (5, lambda n: fan_out({"workflow": "inner", "with": "${{ input }}"}, n)),
    "debate": (3, lambda n: [{"debate": {"task": "${{ input.text }}", "agents": ["a"] * n}}]),
    "plan": (5, lambda n: [{"plan": {"task": f"[[step=boss{n}]]"}}]),
    "supervisor": (5, lambda n: [{"supervisor": {"task": f"[[step=boss{n}]]", "workers": "a"}}]),
    "approval": (2, lambda n: [{"approval": {"prompt": "Well?"}} for _ in range(n)]),
}
REVIEW = {"id": "read", "agent": "analyst", "task": "Review this code."}
INVOICE_LINES = 100
INVOICES = 10
MODULES = 10


def words(count: int) -> str:
    return " ".join("".join(random.choices(string.ascii_lowercase, k=6)) for _ in range(count))


def write_project(folder: Path) -> None:
    shutil.copytree(PROJECT, folder)
    workflows = {"inner": [WRITE]} | {
        f"{name}-{size}": steps(size)
        for name, (usual, steps) in PATTERNS.items()
        for size in (usual, 10 * usual)
    }
    for name, steps in workflows.items():
        workflow = {"agents": {"a": {}}, "budget": {"agents": 100}, "steps": steps}
        (folder / "workflows" / f"{name}.yaml").write_text(json.dumps(workflow))


def script(app: Harness) -> None:
    app.standin.reset()
    tasks = [{"id": f"s{n}", "agent": "a", "task": "[[step=write out=300]]"} for n in range(50)]
    app.script(
        CLERK,
        {"contains": "The rubric:", "replies": [{"json": {"score": 1}}]},
        {"contains": "independent answers", "replies": [{"json": {}}]},
        {"contains": "Review this code", "replies": [{"json": {"findings": []}}]},
        {"contains": "Have this code reviewed", "replies": [{"json": {"steps": [REVIEW]}}]},
        **{f"boss{n}": [{"json": {"steps": tasks[:n]}}, "Report."] for n in (5, 50)},
    )


class Interfaces:
    """Each runs a workflow until it rests, and returns its status."""

    def __init__(self, app: Harness) -> None:
        self._app, self._service = app, app.client.service()
        self._api = Api(self._service)

    def cli(self, workflow: str, input: Json, files: list[Path]) -> str:
        done = self._app.cli("run", workflow, *files, "--input", json.dumps(input), "--json")
        return json.loads(done.stdout)["status"]

    def python(self, workflow: str, input: Json, files: list[Path]) -> str:
        return self._app.client.run(workflow, input, files=files).status

    def http(self, workflow: str, input: Json, files: list[Path]) -> str:
        input = input | ({"files": [*map(self._upload, files)]} if files else {})
        run, _ = self._api.timed("/runs", {"workflow": workflow, "input": input})
        while run["status"] == "running":
            time.sleep(POLL_SECONDS)
            run, _ = self._api.timed(f"/runs/{run['id']}?limit=1")
        return self._api.timed(f"/runs/{run['id']}")[0]["status"]

    def _upload(self, path: Path) -> Json:
        place, _ = self._api.timed("/uploads", {"name": path.name})
        put = Request(place["url"], path.read_bytes(), {"Content-Type": ""}, method="PUT")
        build_opener(ProxyHandler({})).open(put).close()
        return place["file"]

    def s3(self, workflow: str, input: Json, files: list[Path]) -> str:
        s3, bucket = (
            self._service.deployment.client("s3"),
            self._service.deployment.resources.bucket,
        )
        key = f"{self._app.tenant}/{workflow}/{uuid.uuid4()}{files[0].suffix if files else '.json'}"
        body = files[0].read_bytes() if files else json.dumps(input)
        s3.put_object(Bucket=bucket, Key=f"inbox/{key}", Body=body)
        while True:
            try:
                return json.load(s3.get_object(Bucket=bucket, Key=f"outbox/{key}.json")["Body"])[
                    "status"
                ]
            except s3.exceptions.NoSuchKey:
                time.sleep(POLL_SECONDS)


def invoices(folder: Path, count: int, lines: int) -> list[Path]:
    paths = [folder / f"{uuid.uuid4()}.pdf" for _ in range(count)]
    for path in paths:
        text = long_invoice(lines)[0].replace("MF-1", f"MF-{random.randrange(10**6)}")
        path.write_bytes(as_pdf(text))
    return paths


def modules(folder: Path, count: int) -> list[Path]:
    paths = [folder / f"{words(1)}.py" for _ in range(count)]
    for path in paths:
        path.write_text("".join(f"def {words(1)}():\n    return '{words(8)}'\n" for _ in range(40)))
    return paths


def runs(app: Harness, wanted: list[str]) -> None:
    through, folder = Interfaces(app), app.folder
    every = [through.cli, through.python, through.http, through.s3]
    cases = {
        name: (usual, every, lambda n, name=name: (f"{name}-{n}", {"text": words(200)}, []))
        for name, (usual, _) in PATTERNS.items()
    } | {
        "invoice, lines": (INVOICE_LINES, every, lambda n: ("invoice", {}, invoices(folder, 1, n))),
        # An upload to the inbox is one file.
        "invoice, files": (INVOICES, every[:3], lambda n: ("invoice", {}, invoices(folder, n, 5))),
        "code-review, files": (
            MODULES,
            every[:3],
            lambda n: ("code-review", {"osv_api": False}, modules(folder, n)),
        ),
    }
    print("| | Sizes | CLI | Python | HTTP | S3 |\n|---|---|---|---|---|---|")
    for name, (usual, interfaces, make) in cases.items():
        if wanted and name.partition(",")[0] not in wanted:
            continue
        script(app)
        through.python(*make(usual))  # To warm its functions.
        times = []
        for interface, size in product(interfaces, (usual, 10 * usual)):
            script(app)
            arguments, began = make(size), time.perf_counter()
            status = interface(*arguments)
            times.append(f"{time.perf_counter() - began:.1f}")
            assert status == ("waiting" if name == "approval" else "complete"), (name, status)
        cells = [" / ".join(times[n : n + 2]) for n in range(0, 8, 2)]
        print(f"| {name} | {usual} / {10 * usual} | {' | '.join(cells)} |", flush=True)


def commands(app: Harness) -> None:
    script(app)
    times: dict[str, list[str]] = {}
    for size in (10, 100):
        name = f"graph-{size}"
        run = app.client.run(name, {"text": words(200)})
        waiting = app.client.run(f"approval-{size // 5}")
        first, second, *_ = (step.id for step in waiting.steps)
        for command in (
            ["validate", f"workflows/{name}.yaml"],
            ["graph", f"workflows/{name}.yaml"],
            *([word, run.id] for word in ("show", "events", "export", "verify")),
            ["fork", run.id, "--from", f"s{size - 1}"],
            ["approve", waiting.id, first],
            ["reject", waiting.id, second],
            ["resume", waiting.id],
            ["cancel", waiting.id],
            ["list"],
            ["memory", "add", *(words(20) for _ in range(size))],
            ["memory", "search", words(5)],
        ):
            done = []
            took = seconds(lambda command=command, done=done: done.append(app.cli(*command)))
            assert done[0].returncode in (0, 4), done[0].stderr
            label = " ".join(command[: 1 + (command[0] == "memory")])
            times.setdefault(label, []).append(f"{took:.1f}")
    print("\n| Command | 10 | 100 |\n|---|---|---|")
    print(*(f"| `{label}` | {' | '.join(each)} |" for label, each in times.items()), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_project(project := Path(scratch, "project"))
        with scripted_stack(project) as harness:
            runs(harness, sys.argv[1:])
            if "commands" in sys.argv[1:] or not sys.argv[1:]:
                commands(harness)
    print(machine(), file=sys.stderr)
