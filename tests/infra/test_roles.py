"""What the tools and the janitor can and cannot do, with the emulator enforcing IAM."""

import time

import pytest

from emaos import Client
from emaos.store import tenants

TOOLS = '''
from botocore.exceptions import ClientError
from emaos import File, ToolContext, tool

@tool
def tamper(file: File, context: ToolContext) -> dict:
    """Try each write that a tool must not make."""
    names, client = context.deployment.resources, context.deployment.client
    value = {"Bucket": names.bucket, "Key": f"data/{context.tenant}/{file.sha256}"}
    key = {"pk": {"S": f"{context.tenant}#{context.run_id}"}, "sk": {"S": "forged"}}
    tries = {
        "overwrite": lambda: client("s3").put_object(**value, Body=b"forged"),
        "delete": lambda: client("s3").delete_object(**value),
        "start": lambda: client("s3").put_object(
            Bucket=names.bucket, Key="inbox/other/invoice/a", IfNoneMatch="*"
        ),
        "publish": lambda: client("events").put_events(
            Entries=[{"EventBusName": names.bus, "Source": "x", "DetailType": "x", "Detail": "{}"}]
        ),
        "sign": lambda: client("kms").sign(
            KeyId=names.signing_key, Message=b"x", SigningAlgorithm="ECDSA_SHA_256"
        ),
    }
    for table in ("runs", "budget", "audit", "memory"):
        name = getattr(names, f"{table}_table")
        tries[table] = lambda name=name: client("dynamodb").put_item(TableName=name, Item=key)
    outcomes = {}
    for what, attempt in tries.items():
        try:
            attempt()
            outcomes[what] = "done"
        except ClientError as error:
            outcomes[what] = error.response["Error"]["Code"].removesuffix("Exception")
    return outcomes

@tool(read_only=True)
def make(text: str) -> File:
    """Store a file."""
    return File.create("made.txt", text.encode())
'''


@pytest.fixture
def client(app, tmp_path_factory):
    project = tmp_path_factory.getbasetemp() / "tampering"
    project.mkdir(exist_ok=True)
    (project / "tools.py").write_text(TOOLS)
    return Client(project=project, tenant=app.tenant)


def test_a_tool_can_change_no_run_budget_log_or_stored_value(app, client, tmp_path, monkeypatch):
    monkeypatch.setenv("EMAOS_ENFORCE_IAM", "1")
    (tmp_path / "a.txt").write_text("original")
    step = {"id": "a", "tool": "tamper", "with": {"file": "${{ input.files[0] }}"}}
    run = client.run(app.write({"steps": [step]}), files=[tmp_path / "a.txt"])
    assert run.output == dict.fromkeys(run.output, "AccessDenied") and len(run.output) == 9
    assert client.verify(run.id).status == "complete"


def test_a_value_that_a_tool_makes_again_outlives_its_first_run(app, client):
    def make(text):
        step = {"id": "a", "tool": "make", "with": {"text": text}}
        return client.run(app.write({"steps": [step]})).output

    again, once = make("again"), make("once")
    time.sleep(1.1)  # S3 gives its times in seconds.
    since = int(time.time())
    assert make("again") == again
    service = client.service()
    tenants.delete_objects(service.deployment, service.blobs.prefix, unused_since=since)
    assert client.download(again) == b"again"
    assert service.blobs.written(once["$file"]) is None


def test_the_janitors_role_lets_it_delete_a_run_and_its_values(app, client):
    run = client.run(app.write({"steps": [{"id": "a", "tool": "make", "with": {"text": "old"}}]}))
    service = client.service()
    functions = service.deployment.client("lambda")
    names = (function["FunctionName"] for function in functions.list_functions()["Functions"])
    [janitor] = (name for name in names if "Janitor" in name)
    done = functions.invoke(FunctionName=janitor, Payload=b'{"days": 0}')
    assert "FunctionError" not in done, done["Payload"].read()
    assert not service.store(run.id).find_run()
    assert service.blobs.written(run.output["$file"]) is None


def test_a_run_id_that_comes_again_after_erasure_gets_new_executions(app, client):
    workflow = app.write({"steps": [{"id": "a", "tool": "make", "with": {"text": "x"}}]})
    for _ in range(2):
        run = client.run(workflow, id="nightly")
        kinds = {event["type"] for event in client.events(run.id)}
        assert run.status == "complete" and "worker.replaced" not in kinds
        client.erase()
