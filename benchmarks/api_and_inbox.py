"""Times the HTTP API as stored runs pile up, or sends a burst of uploads through the inbox.

    python -m benchmarks.api_and_inbox [--uploads 1000]

It uses a local stack of its own, and a workflow of one tool step, so no model is called.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from emaos import Client
from emaos.service import Service
from emaos.service.logins import Login
from emaos.store.records import RunRecord
from emaos_cli.logins import Logins
from emaos_local import stack
from tests.support.standin import StandIn

SAMPLES = 30
TOOLS = '''from emaos import tool

@tool(read_only=True)
def echo(value: int) -> int:
    """Return the value."""
    return value
'''
WORKFLOW = 'steps: [{id: say, tool: echo, with: {value: "${{ input.value }}"}}]'


class Api:
    def __init__(self, service: Service) -> None:
        token = Logins(service.deployment).token(Login("bench", service.tenant))
        self._url, self._headers = stack.status()["api_url"], {"Authorization": f"Bearer {token}"}
        self._opener = build_opener(ProxyHandler({}))

    def timed(self, path: str, body: Any = None) -> tuple[Any, float]:
        """The answer, and the milliseconds that it took on a new connection."""
        request = Request(self._url + path, body and json.dumps(body).encode(), self._headers)
        began = time.perf_counter()
        with self._opener.open(request) as response:
            return json.load(response), 1000 * (time.perf_counter() - began)


def one_round(api: Api, client: Client) -> tuple[str, dict[str, float]]:
    run, posted = api.timed("/runs", {"workflow": "echo", "input": {"value": 1}})
    assert client.wait(run["id"]).status == "complete"
    times = {
        "GET /runs/{id}": api.timed(f"/runs/{run['id']}")[1],
        "GET /runs": api.timed("/runs")[1],
    }
    return run["id"], {"POST /runs": posted, **times}


def copy_run(service: Service, run_id: str, numbers: range) -> None:
    """Stores a finished run's record under more ids, which is quicker than running it."""
    source = service.store(run_id)
    run = source.run()
    for first in range(0, len(numbers), 100):
        writes = []
        for number in numbers[first : first + 100]:
            copy: RunRecord = run.model_copy(update={"id": f"copy-{number}", "created": number})
            row = {"format": copy.format, "body": copy.model_dump_json(), **copy.indexed()}
            writes.append(source.runs.put(service.store(copy.id).pk, copy.key, row))
        source.runs.write(*writes)


def latency(client: Client, service: Service) -> None:
    api = Api(service)
    run_id, _ = [one_round(api, client) for _ in range(3)][-1]
    stored = 3
    for size in (100, 10_000):
        copy_run(service, run_id, range(stored, size))
        rounds = [one_round(api, client)[1] for _ in range(SAMPLES)]
        stored = size + SAMPLES
        for route in rounds[0]:
            times = [each[route] for each in rounds]
            spread = f"median {median(times):.0f} ms, p90 {quantiles(times, n=10)[-1]:.0f} ms"
            print(f"{size:>6,} runs  {route:<15} {spread}  {load()}")


def imports(scratch: str) -> None:
    """The best of four. The first writes the bytecode that a Lambda layer is shipped with."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}
    for name in ("api", "trigger", "issuer"):
        code = (
            "import time; began = time.perf_counter(), time.process_time();"
            f"import emaos_functions.{name}.handler;"
            "print(time.perf_counter() - began[0], time.process_time() - began[1])"
        )
        command = [sys.executable, "-c", code]
        tries = [subprocess.check_output(command, env=environment).split() for _ in range(4)]
        wall, cpu = (min(map(float, column)) for column in zip(*tries, strict=True))
        print(f"import {name}: {wall:.2f} s, of which CPU {cpu:.2f} s  {load()}")


def burst(service: Service, count: int) -> None:
    s3, bucket = service.deployment.client("s3"), service.deployment.resources.bucket
    place, began = f"{service.tenant}/echo/", time.monotonic()

    def drop(number: int) -> None:
        body = json.dumps({"value": number})
        s3.put_object(Bucket=bucket, Key=f"inbox/{place}{number}.json", Body=body)

    def delivered() -> int:
        pages = s3.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=f"outbox/{place}"
        )
        return sum(page["KeyCount"] for page in pages)

    def is_right(number: int) -> bool:
        found = s3.get_object(Bucket=bucket, Key=f"outbox/{place}{number}.json.json")
        return bool(json.load(found["Body"])["output"] == number)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(drop, range(count)))
        while delivered() < count:
            time.sleep(2)
        seconds, right = time.monotonic() - began, sum(pool.map(is_right, range(count)))
    runs = list(service.records())
    most = max(sum(o.created <= run.created < (o.finished or 0) for o in runs) for run in runs)
    print(f"{count:,} uploads: {len(runs):,} runs, {right:,} right results in {seconds:.0f} s")
    print(f"at most {most} runs at once  {load()}")


def load() -> str:
    return f"(load {os.getloadavg()[0]:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uploads", type=int, help="send this many uploads instead")
    uploads = parser.parse_args().uploads
    with tempfile.TemporaryDirectory() as folder, StandIn() as standin:
        project = Path(folder, "project")
        (project / "workflows").mkdir(parents=True)
        (project / "tools.py").write_text(TOOLS)
        (project / "workflows" / "echo.yaml").write_text(WORKFLOW)
        os.environ.pop("EMAOS_STACK", None)
        os.environ |= {
            "EMAOS_HOME": f"{folder}/home",
            "EMAOS_PROVIDER": "bedrock",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": standin.url,
        }
        client = Client(project=project, tenant="bench")
        try:
            service = client.service(client.project)
            if uploads:
                burst(service, uploads)
            else:
                latency(client, service)
                imports(f"{folder}/bytecode")
        finally:
            stack.down()


if __name__ == "__main__":
    main()
