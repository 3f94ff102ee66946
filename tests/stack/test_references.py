"""`verify` and `export --values` follow all that a log leads to."""

import json
from hashlib import sha256

import pytest

from emaos.audit.chain import Tampered
from emaos.audit.log import Log
from emaos.store.events import ToolOrdered
from tests.support.harness import until, use

NEVER_STORED = {"$file": "f" * 64, "name": "a.txt", "size": 1, "media_type": "text/plain"}
PADDING = "x" * 5000


def store_of(app, run):
    return app.client.service().store(run.id)


def assert_each_is_guarded(app, run, names):
    """Replacing or deleting any one fails the run, and its export too."""
    blobs, deployment = store_of(app, run).blobs, app.client.service().deployment
    exported = app.folder / "run.jsonl"
    exported.write_text(app.cli("export", run.id).stdout)
    assert names
    for name in names:
        data, s3 = blobs.read(name), deployment.client("s3")
        place = {"Bucket": deployment.resources.bucket, "Key": blobs.prefix + name}
        for body in (b"forged", None):
            s3.put_object(**place, Body=body) if body else s3.delete_object(**place)
            for log in (run.id, exported):
                with pytest.raises(Tampered, match="dropped or edited"):
                    app.client.verify(log)
        s3.put_object(**place, Body=data)
    assert app.client.verify(run.id) == app.client.verify(exported)


def saved_values(app, run):
    done = app.cli("export", run.id, "--values", app.folder / "values")
    assert done.returncode == 0, done.stderr
    files = list((app.folder / "values").iterdir())
    assert all(sha256(file.read_bytes()).hexdigest() == file.name for file in files)
    return {file.name for file in files}


def test_every_input_file_result_file_and_large_value_is_checked_and_exported(app):
    paths = [app.folder / f"{n}.txt" for n in range(10)]
    for path in paths:
        path.write_text(f"letter {path.stem}")
    app.script(a=[use("echo", value=PADDING + "argument"), PADDING + "reply"])
    workflow = f"""
        agents: {{a: {{instructions: {PADDING}, tools: [echo]}}}}
        steps:
          - {{id: loud, tool: shout, with: {{file: "${{{{ input.files[0] }}}}"}}}}
          - {{id: a, agent: a, task: "[[step=a]]"}}
    """
    run = app.run(workflow, files=paths)
    assert run.status == "complete"
    files = {sha256(data).hexdigest() for data in (b"LETTER 0", *(p.read_bytes() for p in paths))}
    saved = saved_values(app, run)
    assert files < saved and len(saved) == app.client.verify(run.id).values
    assert_each_is_guarded(app, run, saved)

    deployment = app.client.service().deployment
    key = store_of(app, run).blobs.prefix + min(files)
    deployment.client("s3").delete_object(Bucket=deployment.resources.bucket, Key=key)
    failed = app.cli("export", run.id, "--values", app.folder / "again")
    assert (
        failed.returncode == 1 and min(files) in failed.stderr and "Traceback" not in failed.stderr
    )


def test_an_input_file_that_is_deleted_before_the_seal_is_missed_too(app):
    (app.folder / "a.txt").write_text("a")
    run = app.run("{steps: [{id: ask, approval: {prompt: Ok}}]}", files=[app.folder / "a.txt"])
    store = store_of(app, run)
    key = store.blobs.prefix + sha256(b"a").hexdigest()
    store.deployment.client("s3").delete_object(Bucket=store.deployment.resources.bucket, Key=key)
    with pytest.raises(Tampered, match=r"entry 1 \(run.started\)"):
        app.client.verify(run.id)


def test_a_tools_file_that_is_deleted_before_the_seal_is_missed_too(app):
    (app.folder / "a.txt").write_text("a")
    steps = [
        {"id": "loud", "tool": "shout", "with": {"file": "${{ input.files[0] }}"}},
        {"id": "slow", "depends_on": ["loud"], "tool": "echo", "with": {"seconds": 60}},
    ]
    run = app.client.show(app.start({"steps": steps}, files=[app.folder / "a.txt"]))
    until(lambda: app.events(run, "step.completed"))
    store = store_of(app, run)
    key = store.blobs.prefix + sha256(b"A").hexdigest()
    store.deployment.client("s3").delete_object(Bucket=store.deployment.resources.bucket, Key=key)
    assert not store.seals()
    app.client.cancel(run.id)
    with pytest.raises(Tampered, match="dropped or edited"):
        app.client.verify(run.id)


def test_a_file_deep_in_an_answer_is_checked_in_the_run_and_in_its_fork(app):
    run = app.run("""
        steps:
          - {id: ask, approval: {prompt: Ok, output: {type: object}}}
          - {id: last, depends_on: [ask], tool: echo, with: {value: 1}}
    """)
    file = app.client.service().upload("proof.txt", b"proof")
    app.client.approve(run.id, "ask", value={"note": PADDING, "in": [{"it": file.model_dump()}]})
    assert app.wait(run.id).status == "complete"
    for each in (run, app.client.fork(run.id, "last")):
        assert_each_is_guarded(app, each, [file.sha256])


def test_the_list_that_a_seal_keeps_is_checked(app):
    run = app.run(
        "{steps: [{fan_out: {over: '${{ input.items }}', step: {tool: echo}}}]}",
        {"items": list(range(15))},
    )
    app.client.verify(run.id)
    assert_each_is_guarded(app, run, [Log(store_of(app, run)).seals[0].covers.sha256])


@pytest.mark.parametrize("count", [1, 100])
def test_what_only_looks_like_a_reference_fails_no_run(app, count):
    garbled = [{**NEVER_STORED, "$file": f"{n:064}"} for n in range(count)]
    malformed = [{**NEVER_STORED, "$file": name} for name in ("../x", 7, None, ["f" * 64])]
    app.script(a=[use("shout", file=garbled[0]), use("length", text=malformed), "Done."])
    workflow = {
        "agents": {"a": {"instructions": "Work.", "tools": ["shout", "length"]}},
        "steps": [
            {"id": "a", "agent": "a", "task": "[[step=a]]"},
            {"id": "b", "tool": "echo", "with": {"value": garbled}},
            {"id": "c", "tool": "echo", "with": {"value": "${{ input }}"}},
        ],
    }
    run = app.run(workflow, {"sha256": "e" * 64, "size": 3})
    assert run.status == "complete"
    assert app.client.verify(run.id).absent == count
    assert f"when the log was sealed: {count}" in app.cli("verify", run.id).stdout
    assert_each_is_guarded(app, run, saved_values(app, run))


def test_a_tools_outcome_is_sealed_after_the_end_with_its_arguments(app):
    run = app.run("{steps: [{tool: echo}]}")
    app.client.verify(run.id)
    store = store_of(app, run)
    argument = store.blobs.save(PADDING)
    store.save(events=[ToolOrdered("late", tool="t", large_arguments={"text": argument})])
    assert_each_is_guarded(app, run, [argument.sha256])


def test_an_export_outlasts_its_run_and_says_what_was_not_checked(app):
    run = app.run("{steps: [{tool: echo}]}")
    lines = app.client.export(run.id)
    (app.folder / "run.jsonl").write_text("\n".join(map(json.dumps, lines)))
    app.client.erase()
    assert app.client.verify(app.folder / "run.jsonl").values is None
    app.run("{steps: [{tool: echo}]}", id=run.id)
    checked = app.cli("verify", app.folder / "run.jsonl")
    assert checked.returncode == 0 and "no longer holds the run" in checked.stdout
