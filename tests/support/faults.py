"""Runs random workflows while workers are killed and events are dropped, doubled and delayed."""

import contextlib
import json
import random
import threading
import time
from collections import Counter

import psutil

from emaos.base.errors import Conflict
from emaos_local import stack
from tests.support.random_workflows import RandomWorkflow

DROPPED, DOUBLED, DELAYED = 0.03, 0.1, 0.1
KILLS_AN_EVENT = 0.2


class Faults:
    """Each rule on the bus is pointed at a queue, from which its events are passed on, or not."""

    def __init__(self, app, seed):
        self._deployment = app.client.service(app.client.project).deployment
        self._rng, self._over, self.count = random.Random(seed), threading.Event(), Counter()

    @contextlib.contextmanager
    def injected(self):
        events, sqs = map(self._deployment.client, ("events", "sqs"))
        bus, threads = {"EventBusName": self._deployment.resources.bus}, []
        with contextlib.ExitStack() as undo:
            for rule in events.list_rules(**bus)["Rules"]:
                where = {"Rule": rule["Name"], **bus}
                [target] = events.list_targets_by_rule(**where)["Targets"]
                url = sqs.create_queue(QueueName=f"faults-{len(threads)}")["QueueUrl"]
                arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])[
                    "Attributes"
                ]["QueueArn"]
                sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": _open_to_events(arn)})
                events.put_targets(**where, Targets=[{"Id": target["Id"], "Arn": arn}])
                undo.callback(events.put_targets, **where, Targets=[target])
                threads.append(threading.Thread(target=self._relay, args=(url, target["Arn"])))
            threads.append(threading.Thread(target=self._kill))
            for thread in threads:
                thread.start()
                undo.callback(thread.join)
            undo.callback(self._over.set)
            yield

    def _relay(self, url, function):
        sqs, lambda_ = map(self._deployment.client, ("sqs", "lambda"))
        while not self._over.is_set():
            for message in sqs.receive_message(
                QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=1
            ).get("Messages", []):
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
                fates = {
                    "dropped": DROPPED,
                    "doubled": DOUBLED,
                    "delayed": DELAYED,
                    "passed": 1 - DROPPED - DOUBLED - DELAYED,
                }
                [fate] = self._rng.choices(list(fates), list(fates.values()))
                self.count[f"events {fate}"] += 1
                late = self._rng.uniform(0, 5)
                call = {
                    "FunctionName": function,
                    "InvocationType": "Event",
                    "Payload": message["Body"],
                }
                for delay in {
                    "dropped": [],
                    "doubled": [0, late],
                    "delayed": [late],
                    "passed": [0],
                }[fate]:
                    threading.Timer(delay, _quietly, [lambda_.invoke, call]).start()

    def _kill(self):
        """Only workers of this stack's emulator that are at work, and at the pace of the runs."""
        emulator = psutil.Process(stack.status()["pid"])
        while not self._over.wait(self._rng.uniform(0, 0.2)):
            events = sum(n for name, n in self.count.copy().items() if name.startswith("events"))
            if self.count["workers killed"] >= events * KILLS_AN_EVENT:
                continue
            with contextlib.suppress(psutil.Error):
                workers = [worker for zygote in emulator.children() for worker in zygote.children()]
                busy = [w for w in workers if w.status() == "running" or w.num_threads() > 2]
                if busy:
                    self._rng.choice(busy).kill()
                    self.count["workers killed"] += 1


def _quietly(call, arguments):
    with contextlib.suppress(Exception):  # A late event may outlive the stack.
        call(**arguments)


def _open_to_events(arn):
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "sqs:SendMessage",
    }
    return json.dumps({"Version": "2012-10-17", "Statement": [{**statement, "Resource": arn}]})


def run_under_faults(app, seeds, at_once, seconds):
    """Returns what was injected and checked, and everything that went wrong."""
    cases = [RandomWorkflow(seed, failures=False) for seed in seeds]
    app.standin.script([rule for case in cases for rule in case.rules])
    faults, waiting, active, ended = Faults(app, seeds[0]), list(cases), {}, {}
    service, patience = app.client.service(), time.time() + seconds
    with faults.injected():
        while (waiting or active) and time.time() < patience:
            while waiting and len(active) < at_once:
                case = waiting.pop()
                active[app.start(case.workflow)] = case
            time.sleep(0.5)
            for run_id in [
                run_id for run_id in active if service.store(run_id).run().status != "running"
            ]:
                if not _play_the_person(app, app.client.show(run_id), faults.count):
                    ended[run_id] = active.pop(run_id)
    problems = [f"{case.prefix} did not finish ({run_id})" for run_id, case in active.items()]
    calls, paid = (
        app.calls(),
        Counter(tuple(effect[1:]) for effect in app.effects() if effect[0] == "paid"),
    )
    for run_id, case in ended.items():
        found = _check(app, app.client.show(run_id), case, calls, paid, faults.count)
        problems += [f"{case.prefix} ({run_id}): {problem}" for problem in found]
    return faults.count + Counter(workflows=len(ended)), problems + ["some never started"] * bool(
        waiting
    )


def _play_the_person(app, run, count):
    """Answer approvals, and look up whether a payment whose worker died went through."""
    for step in (step for step in run.steps if step.question):
        is_doubt = step.question.kind == "outcome_unknown"
        count["unknown outcomes put to a person"] += is_doubt
        with contextlib.suppress(Conflict):
            if is_doubt and ["paid", run.id, step.id] not in app.effects():
                app.client.reject(run.id, step.id)
            else:
                app.client.approve(run.id, step.id)
    if (
        any(step.error and step.error.code == "outcome_unknown" for step in run.steps)
        and run.finished
    ):
        app.client.resume(run.id, wait=False)
        return True
    return run.status in ("waiting", "running")


def _check(app, run, case, calls, paid, count):
    expected, events = case.expected, app.events(run)
    if (run.status, run.output) != ("complete", expected.output):
        yield f"ended {run.status} with {run.output!r} ({run.error})"
    own = [call for call in calls if (call["step"] or "").startswith(case.prefix)]
    kinds = Counter(event["type"] for event in events)
    count.update({"model calls": len(own), "calls booked without a reply": kinds["model.lost"]})
    count.update(
        {"steps replaced by the watchdog": kinds["worker.replaced"], "payments": expected.payments}
    )
    # After a resume, steps that had gone on without the failed one rightly run again.
    if not kinds["run.resumed"] and kinds["model.called"] != expected.calls.total():
        yield f"{kinds['model.called']} calls finished, where {expected.calls.total()} were needed"
    if len(own) > kinds["model.called"] + kinds["model.lost"]:
        yield "a call was made and not booked"
    billed = sum(call["input_tokens"] + call["output_tokens"] for call in own)
    if not billed <= run.usage.input_tokens + run.usage.output_tokens <= run.budget.tokens:
        yield f"{billed} tokens were billed, and {run.usage} booked"
    payments = [times for (run_id, _), times in paid.items() if run_id == run.id]
    if payments != [1] * expected.payments:
        yield f"payments were made {payments} times, where {expected.payments} were due"
    count["log entries verified"] += app.client.verify(run.id).entries
