"""How long a run of 1,000 steps takes to become usable in the viewer.

    python -m benchmarks.viewer [--items 200]

The run is real: a fan-out of four-step chains on the local stack, with the scripted model. It is
kept in the user's cache folder, so only the first use has to wait for it.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from platformdirs import user_cache_path

from emaos import Client
from emaos_local import stack
from tests.support.standin import StandIn
from tests.viewer.browser import LAPTOP, chromium

WORKFLOW = """
name: wide
budget: {tokens: 5000000}
agents: {worker: {max_tokens: 100}}
steps:
  - id: items
    fan_out:
      over: ${{ input.items }}
      max_concurrent: 8
      step:
        steps:
          - {id: a, agent: worker, task: "Study ${{ item }}."}
          - {id: b, agent: worker, task: Go on., depends_on: [a]}
          - {id: c, agent: worker, task: Go on., depends_on: [b]}
          - {id: d, agent: worker, task: Conclude., depends_on: [c]}
"""
OPENINGS = 5


def seconds_to_open(run_id: str) -> list[float]:
    """From navigation until the whole page is painted, in a new viewer and new browser tabs."""
    command = [sys.executable, "-P", "-m", "emaos_cli", "ui", run_id, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui, chromium() as browser:
        try:
            url, times = ui.stdout.readline().strip(), []
            for _ in range(1 + OPENINGS):
                page = browser.new_context(viewport=LAPTOP).new_page()
                began = time.perf_counter()
                page.goto(url)
                page.evaluate("new Promise(r => requestAnimationFrame(() => setTimeout(r)))")
                times.append(time.perf_counter() - began)
                assert page.locator("#result, #graph, #timeline, #spend").count() == 4
                page.context.close()
            return times
        finally:
            ui.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=200, help="each makes five steps")
    items = parser.parse_args().items
    with StandIn() as model, tempfile.TemporaryDirectory() as folder:
        os.environ |= {
            "EMAOS_HOME": str(user_cache_path("emaos") / "viewer-benchmark"),
            "EMAOS_PROVIDER": "bedrock",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": model.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        os.environ.pop("EMAOS_STACK", None)
        (workflow := Path(folder, "wide.yaml")).write_text(WORKFLOW)
        try:
            run = Client(project=folder).run(workflow, {"items": [*range(items)]}, id=f"w{items}")
            assert run.status == "complete", run.error
            first, *later = seconds_to_open(run.id)
        finally:
            stack.down()
    print(f"{len(run.steps):,} steps, load average {os.getloadavg()[0]:.1f}")
    print(f"first opening, with the viewer's own start: {first:.2f} s")
    print(f"median of {OPENINGS} more: {statistics.median(later):.2f} s, worst {max(later):.2f} s")


if __name__ == "__main__":
    main()
