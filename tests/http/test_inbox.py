"""Runs that start from an upload to the bucket."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

from emaos.entry.inbox import messages, outbox
from emaos.entry.inbox.messages import Arrived, Object, Stopped
from emaos.store.inbox import RUN_PREFIX, Queue
from emaos_local import stack
from tests.http.callers import Bucket
from tests.http.test_runs import INVOICE
from tests.support.harness import until


def drained(bucket):
    """Waits until no message is left but the reminders."""
    sqs, url = bucket.deployment.client("sqs"), bucket.deployment.resources.inbox_queue
    counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]

    def is_empty():
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]
        return all(found[count] == "0" for count in counts)

    until(is_empty)


def test_an_invoice_dropped_in_the_bucket_comes_back_as_a_report(app, bucket):
    bucket.drop("invoice/march.pdf", INVOICE.read_bytes())
    result = bucket.result("invoice/march.pdf")
    assert (result["status"], "2208.00" in result["output"]["report"]) == ("complete", True)
    assert result == app.client.show(result["id"]).model_dump(mode="json")


def test_one_upload_is_one_run_whatever_its_key_and_however_often_its_event_comes(app, bucket):
    names = ["a b+c.txt", "a%20b%2Bc.txt", "Grüße/請求書 #1?.txt", "a//../'\"$x.json"]
    bucket.drop("shout/folder/", b"")
    for name in names:
        bucket.drop(f"shout/{name}", name)
        for _ in range(2):
            event = Arrived(object=Object(key=f"inbox/{app.tenant}/shout/{name}"))
            messages.send(bucket.deployment, event)
    for name in names:
        output = bucket.result(f"shout/{name}")["output"]
        assert (output["name"], output["text"]) == (name, name.encode().upper().decode())
    messages.send(bucket.deployment, event)
    drained(bucket)
    assert len(app.client.list()) == len(names)


def test_the_longest_keys_get_results_of_their_own():
    keys = {outbox.key_for(f"inbox/t/w/{'é' * 506}{end}") for end in ("aa", "ab")}
    assert len(keys) == 2
    assert all(len(key.encode()) <= 1024 for key in keys)


def test_a_slow_run_does_not_overwrite_the_result_of_a_later_upload(app, bucket):
    bucket.drop("echo/in.json", {"value": "old", "gate": "open"})
    [old] = until(app.client.list)
    bucket.drop("echo/in.json", {"value": "new"})
    assert bucket.result("echo/in.json")["output"] == "new"
    app.store.put("open", True)
    assert app.wait(old.id).output == "old"
    until(lambda: Queue(bucket.deployment, app.tenant).find(old.id).reported)
    assert bucket.result("echo/in.json")["output"] == "new"


def test_the_outbox_says_why_a_run_cannot_start(app, bucket):
    cases = {
        "ecko/a.json": ("{}", "did you mean 'echo'?"),
        "broken/a.json": ("{}", "broken.yaml:2"),
        "echo/cut.json": ('{"value', "not valid JSON"),
        "echo/misfit.json": ("{}", "'value' is a required property"),
        "loose.pdf": ("", "upload to inbox/TENANT/WORKFLOW/NAME"),
    }
    for path, (content, _) in cases.items():
        bucket.drop(path, content)
    for path, (_, cause) in cases.items():
        result = bucket.result(path)
        assert (result["status"], cause in result["error"]["message"]) == ("failed", True), path
    misnamed = Bucket(f"{app.tenant}#x")
    misnamed.drop("loan/a.json", "{}")
    assert "cannot be a tenant" in misnamed.result("loan/a.json")["error"]["message"]
    assert app.client.list() == []


def test_a_run_that_waits_says_so_and_its_end_follows(app, bucket):
    bucket.drop("loan/a.json", {})
    waiting = bucket.result("loan/a.json")
    assert (waiting["status"], waiting["steps"][0]["question"]["prompt"]) == ("waiting", "Lend it?")
    app.client.approve(waiting["id"], "ask", value=3)
    done = bucket.result("loan/a.json", lambda result: result["status"] != "waiting")
    assert done["output"]["value"] == 3

    bucket.s3.delete_object(Bucket=bucket.name, Key=f"outbox/{app.tenant}/loan/a.json.json")
    messages.send(
        bucket.deployment, Stopped(tenant=app.tenant, run_id=done["id"], is_reminder=True)
    )
    drained(bucket)
    assert not bucket.look(f"outbox/{app.tenant}/loan/a.json.json"), "it was delivered twice"


def test_a_reminder_delivers_a_result_whose_event_was_lost(app, bucket):
    events, bus = bucket.deployment.client("events"), bucket.deployment.resources.bus
    rules = events.list_rules(EventBusName=bus)["Rules"]
    [rule] = [rule["Name"] for rule in rules if RUN_PREFIX in rule["EventPattern"]]
    events.disable_rule(EventBusName=bus, Name=rule)
    try:
        bucket.drop("echo/a.json", {"value": 1})
        run = app.wait(until(app.client.list)[0].id)
        drained(bucket)
        assert not bucket.look(f"outbox/{app.tenant}/echo/a.json.json")
        reminder = Stopped(tenant=app.tenant, run_id=run.id, is_reminder=True)
        messages.send(bucket.deployment, reminder)  # The run's own is a minute away.
        assert bucket.result("echo/a.json")["output"] == 1
    finally:
        events.enable_rule(EventBusName=bus, Name=rule)


def test_a_burst_queues_under_the_limit_and_a_crash_loses_no_upload_run_or_login(app, api, bucket):
    def drop(number):
        bucket.drop(f"echo/{number}.json", {"value": number, "gate": "open"})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(drop, range(8)))
        until(lambda: len(app.client.list()) >= 3)
        drained(bucket)
        assert len(app.client.list()) == 3
        list(pool.map(drop, range(8, 16)))  # Some of these are still messages at the crash.
    os.kill(stack.status()["pid"], signal.SIGKILL)
    until(lambda: not stack.status()["running"])
    stack.connect()
    app.store.put("open", True)

    results = [bucket.result(f"echo/{number}.json") for number in range(16)]
    assert [result["output"] for result in results] == list(range(16))
    drained(bucket)
    runs = api.get("/runs").json()["runs"]
    assert len(runs) == 16
    for run in runs:
        assert sum(other["created"] <= run["created"] < other["finished"] for other in runs) <= 3
