"""The command line, as a script or a person meets it."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.harness import until

ITEM = "steps: [{id: s, tool: check_item, with: {value: '${{ input.v }}'}}]"


@pytest.mark.parametrize(
    ("value", "status", "said"),
    [("fine", 0, "complete"), ("bad", 1, "emaos resume"), ("half", 3, "missing: s")],
)
def test_the_result_goes_to_standard_output_and_the_status_is_the_exit_code(
    app, value, status, said
):
    done = app.cli("run", app.write(ITEM), "--input", json.dumps({"v": value}))
    assert (done.returncode, done.stdout.strip()) == (status, "" if status == 1 else value)
    assert said in done.stderr


def test_start_show_approve_list_and_events(app):
    run_id = app.cli(
        "start", app.write("steps: [{id: ask, approval: {prompt: Sure}}]")
    ).stdout.strip()
    waiting = app.cli("show", run_id, "--follow")
    assert waiting.returncode == 4 and f"emaos approve {run_id} ask" in waiting.stderr
    assert app.cli("approve", run_id, "ask", "-m", "Fine.", "--by", "someone").returncode == 0
    shown = json.loads(app.cli("show", run_id, "--follow", "--json").stdout)
    assert shown == app.client.show(run_id).model_dump(mode="json")
    assert shown["output"] == {"by": "someone", "comment": "Fine.", "value": None}
    assert [run["id"] for run in json.loads(app.cli("list", "--json").stdout)] == [run_id]
    events = [json.loads(line) for line in app.cli("events", run_id, "--json").stdout.splitlines()]
    assert all({"type", "run_id", "step_id", "time"} <= event.keys() for event in events)
    assert (events[0]["type"], events[-1]["type"]) == ("run.started", "run.finished")


def test_a_folder_arrives_without_its_secrets_and_files_can_be_saved(app):
    for name in ("in/a.txt", "in/deep/b.txt", "in/.env", "outside.txt"):
        (app.folder / name).parent.mkdir(exist_ok=True)
        (app.folder / name).write_text(name)
    (app.folder / "in/link.txt").symlink_to(app.folder / "outside.txt")
    workflow = app.write(
        "steps: [{fan_out: {over: '${{ input.files }}', step: {tool: shout, with: {file: '${{ item }}'}}}}]"
    )
    run = json.loads(app.cli("run", workflow, app.folder / "in", "--json").stdout)
    assert [file["name"] for file in run["output"]] == ["loud-a.txt", "loud-deep/b.txt"]
    app.cli("download", run["id"], app.folder / "out")
    assert (app.folder / "out/loud-a.txt").read_text() == "IN/A.TXT"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "gret"], "did you mean 'greet'?"),
        (["run", "missing.yaml"], "missing.yaml: no such file"),
        (["run", "greet"], "greet.yaml:2: input: 'name' is a required property"),
        (["run", "greet", "--input", "{name: 1}"], "--input: not valid JSON"),
        (["run", "greet", "--input", "@nowhere.json"], "nowhere.json: No such file"),
        (["run", "greet", "--input", '{"name": NaN}'], "give a finite number, or text"),
        (["run", "greet", "--input", "[" * 60 + "]" * 60], "nests over 50 levels"),
        (["run", "greet", "nowhere.pdf"], "nowhere.pdf: no such file or folder"),
        (["run", "greet", "--file", "x"], "is not NAME=PATH"),
        (["run", "greet", "--input", '{"name": "x"}', "--tenant", "a#b"], "cannot be a tenant"),
        (["show", "nothing"], "there is no run 'nothing'"),
    ],
)
def test_a_wrong_call_exits_2_with_its_cause(app, arguments, said):
    done = app.cli(*arguments)
    assert (done.returncode, done.stdout, app.calls()) == (2, "", [])
    assert said in done.stderr and "Traceback" not in done.stderr


def test_ctrl_c_says_what_became_of_the_run(app):
    workflow = app.write("{agents: {a: {}}, steps: [{agent: a, task: '[[step=a sleep=6]]'}]}")
    command = [sys.executable, "-P", "-m", "emaos_cli", "run", workflow, "--id", "mine"]
    environment = {**os.environ, "EMAOS_TENANT": app.tenant}

    def hear_ctrl_c():  # A test run in the background inherits a deaf ear.
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        command,
        cwd=app.project,
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=hear_ctrl_c,
    ) as process:
        until(app.calls)
        assert process.stderr.readline() == "run mine\n"
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert (
        process.returncode == 130 and "Run mine is running" in said and "emaos cancel mine" in said
    )
    assert app.wait("mine").status == "complete"


def test_help_imports_nothing_heavy():
    code = "import sys, emaos_cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"boto3", "pydantic", "langchain_core"} & set(loaded)
