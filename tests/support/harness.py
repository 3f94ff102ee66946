"""Short ways to run a workflow, script the model, and see what happened."""

import json
import os
import subprocess
import sys
import textwrap
import time

from emaos import Client

PATIENCE = 120


class Harness:
    def __init__(self, project, tenant, standin, folder):
        self.project, self.tenant, self.standin, self.folder = project, tenant, standin, folder
        self.client = Client(project=project, tenant=tenant, by="tester")
        self._started = []

    def write(self, workflow, name="test"):
        """A workflow file, from YAML text or a dict."""
        path = self.folder / f"{name}.yaml"
        is_text = isinstance(workflow, str)
        path.write_text(textwrap.dedent(workflow) if is_text else json.dumps(workflow))
        return path

    def start(self, workflow, input=None, **options):
        self._started.append(self.client.start(self.write(workflow), input, **options))
        return self._started[-1]

    def run(self, workflow, input=None, **options):
        return self.wait(self.start(workflow, input, **options))

    def wait(self, run_id):
        return self.client.wait(run_id, timeout=PATIENCE)

    def resume(self, run, **budget):
        self.client.resume(run.id, wait=False, **budget)
        return self.wait(run.id)

    def cancel_unfinished(self):
        for run_id in self._started:
            if self.client.service().store(run_id).find_run():
                self.client.service().cancel(run_id)

    def cli(self, *arguments, stdin="", cwd=None):
        command = [sys.executable, "-P", "-m", "emaos_cli", *map(str, arguments)]
        return subprocess.run(
            command,
            cwd=cwd or self.project,
            env={**os.environ, "EMAOS_TENANT": self.tenant},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def script(self, *rules, **replies):
        """Keywords name steps by their `[[step=NAME]]` marker; a string is a text reply."""
        by_step = [{"step": step, "replies": given} for step, given in replies.items()]
        self.standin.script(
            [
                {
                    **rule,
                    "replies": [{"text": r} if isinstance(r, str) else r for r in rule["replies"]],
                }
                for rule in [*rules, *by_step]
            ]
        )

    def calls(self, step=None):
        return [call for call in self.standin.calls() if step in (None, call["step"])]

    def billed_tokens(self):
        return sum(call["input_tokens"] + call["output_tokens"] for call in self.calls())

    def events(self, run, kind=None):
        return [event for event in self.client.events(run.id) if kind in (None, event["type"])]

    def executions(self, run_id):
        sfn = self.client.service().deployment.client("stepfunctions")
        found = [
            execution
            for machine in sfn.list_state_machines()["stateMachines"]
            for page in sfn.get_paginator("list_executions").paginate(
                stateMachineArn=machine["stateMachineArn"]
            )
            for execution in page["executions"]
            if execution["name"].startswith(run_id)
        ]
        assert found, "or whatever is claimed of them all would hold"
        return found

    def effects(self):
        """What the test project's tools really did, as they noted it in the tenant's store."""
        from emaos.store.tenants import TenantStore

        store = TenantStore(self.client.service().deployment, self.tenant)
        return [value for _, value in store.items("effect#")]


def statuses(run):
    return {step.id: step.status for step in run.steps}


def use(name, /, **arguments):
    """A scripted reply that calls a tool."""
    return {"tool": {"name": name, "input": arguments}}


def until(condition, seconds=PATIENCE, pause=0.05):
    deadline = time.time() + seconds
    while not (value := condition()):
        assert time.time() < deadline, "it did not happen in time"
        time.sleep(pause)
    return value
