"""Starting, changing and stopping local stacks, each in a home of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from emaos import Client
from emaos.base.errors import UserError
from emaos.project import Project
from emaos_infra.cache import cache_root
from emaos_local import stack, template
from emaos_local.home import Home
from emaos_local.setup import Setup
from tests.local.strangers import NOBODY, curl, needs_root

TOOLS = '''
import os, time
from pathlib import Path
from emaos import tool

@tool(read_only=True)
def greet() -> str:
    """Say a word."""
    return "first"

@tool(read_only=True)
def environment() -> dict:
    """Show the variables."""
    return dict(os.environ)

@tool(read_only=True)
def wait(folder: str) -> str:
    """Go on when told."""
    Path(folder, "waiting").touch()
    while not Path(folder, "go").exists():
        time.sleep(0.02)
    return "first"
'''
WORKFLOWS = {
    "greet": "[{id: a, tool: greet}]",
    "environment": "[{id: a, tool: environment}]",
    "wait": "[{id: a, tool: wait, with: {folder: '${{ input.folder }}'}}]",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A new home, on a provider that needs no download. No test here calls its address."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "EMAOS_", "OPENAI_"))]:
        if name not in ("AWS_CA_BUNDLE", "EMAOS_CACHE"):
            monkeypatch.delenv(name)
    settings = {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": f"http://127.0.0.1:{free_port()}",
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "EMAOS_HOME": str(tmp_path / "home"),
        "EMAOS_PROVIDER": "bedrock",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    yield tmp_path / "home"
    for folder in ("home", "other"):
        monkeypatch.setenv("EMAOS_HOME", str(tmp_path / folder))
        stack.down()


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    (folder / "workflows").mkdir(parents=True)
    (folder / "tools.py").write_text(TOOLS)
    for name, steps in WORKFLOWS.items():
        (folder / "workflows" / f"{name}.yaml").write_text(f"name: {name}\nsteps: {steps}\n")
    return folder


def run(project, workflow, **options):
    client = Client(project=project)
    return client.wait(client.start(workflow, **options), timeout=120)


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def living(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_two_commands_share_one_stack_and_two_homes_share_nothing(home, project, monkeypatch):
    code = "from emaos.project import Project; from emaos_local import stack\n"
    code += "stack.up(Project(None)); print(stack.status()['pid'])"
    commands = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in "ab"
    ]
    pids = {int(command.communicate()[0]) for command in commands}
    first = stack.status()
    assert pids == {first["pid"]}
    run(project, "greet", id="only-here")

    monkeypatch.setenv("EMAOS_HOME", str(home.with_name("other")))
    assert Client().list() == []
    assert stack.status()["endpoint_url"] != first["endpoint_url"]
    stack.down()

    monkeypatch.setenv("EMAOS_HOME", str(home))
    assert stack.status() == first
    processes = family(first["pid"])
    stack.down()
    assert len(processes) > 3 and not living(processes)
    assert not stack.status()["running"]


def test_a_port_in_use_says_what_to_do_and_a_free_one_is_taken(home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setenv("EMAOS_PORT", str(port))
        with pytest.raises(UserError, match=f"port {port}: address already in use\n.*unset"):
            stack.up(Project(None))
    assert stack.up(Project(None)).endpoint_url == f"http://127.0.0.1:{port}"


def test_after_kill_9_runs_are_there_and_the_unfinished_one_goes_on(home, project, tmp_path):
    client = Client(project=project)
    finished = run(project, "greet")
    unfinished = client.start("wait", {"folder": str(tmp_path)})
    until((tmp_path / "waiting").exists)
    before = stack.status()
    processes = family(before["pid"])

    os.kill(before["pid"], signal.SIGKILL)
    until(lambda: not living(processes))
    (tmp_path / "go").touch()

    elsewhere = Client(project=tmp_path)  # reading needs no project, and must not replace it
    assert elsewhere.wait(unfinished, timeout=60).output == "first"
    assert elsewhere.show(finished.id) == finished
    assert elsewhere.verify(finished.id)
    assert stack.status()["endpoint_url"] == before["endpoint_url"]


def test_a_changed_project_takes_effect_and_spares_the_run_in_flight(home, project, tmp_path):
    client = Client(project=project)
    in_flight = client.start("wait", {"folder": str(tmp_path)})
    until((tmp_path / "waiting").exists)
    pid = stack.status()["pid"]

    (project / "requirements.txt").write_text("inflection==0.5.1\n")
    changed = TOOLS.replace('"first"', 'inflection.pluralize("second")')
    (project / "tools.py").write_text(f"import inflection\n{changed}")
    assert run(project, "greet").output == "seconds"
    (tmp_path / "go").touch()
    assert client.wait(in_flight, timeout=60).output == "first"
    assert stack.status()["pid"] == pid


def test_another_tenant_keeps_the_warm_workers(home, project, monkeypatch):
    before = Setup.of(Project(project), Home())
    monkeypatch.setenv("EMAOS_TENANT", "another")
    assert Setup.of(Project(project), Home()) == before


def test_a_new_template_is_deployed_over_the_data(home, project, tmp_path, monkeypatch):
    before = run(project, "greet")
    newer = shutil.copytree(template.synthesized(), tmp_path / "newer")
    body = json.loads((newer / "assets" / "template.json").read_text())
    for resource in body["Resources"].values():
        if resource["Type"] == "AWS::DynamoDB::Table":
            resource["Properties"]["TableClass"] = "STANDARD_INFREQUENT_ACCESS"
        if resource["Type"] == "AWS::Lambda::Function":
            resource["Properties"].setdefault("Environment", {"Variables": {}})
            resource["Properties"]["Environment"]["Variables"]["RELEASE"] = "next"
    (newer / "assets" / "template.json").write_text(json.dumps(body))
    monkeypatch.setattr(template, "synthesized", lambda: newer)

    assert run(project, "environment").output["RELEASE"] == "next"
    stack.down()
    assert Client().show(before.id) == before and Client().verify(before.id)
    assert run(project, "environment").output["RELEASE"] == "next"


def test_a_stack_that_an_older_release_left_running_is_updated(home, project):
    before = run(project, "greet")
    state = json.loads((home / "stack.json").read_text())
    state["template"], state["outputs"]["Resources"] = "older", '{"bucket": "older"}'
    (home / "stack.json").write_text(json.dumps(state))
    assert stack.status()["bucket"] == "older"
    assert Client().show(before.id) == before
    assert before.id in (home / "logs" / "functions.log").read_text()


def test_tools_get_neither_the_users_environment_nor_the_models_keys(home, project, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
    private = {
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-key",
        "X": "dummy-x",
    }
    for name, value in {**private, "AWS_REGION": "eu-west-1", "EMAOS_COLOUR": "red"}.items():
        monkeypatch.setenv(name, value)
    seen = run(project, "environment").output
    assert seen["EMAOS_COLOUR"] == "red" and "dummy" not in json.dumps(seen)

    for_models = json.loads((home / "setup.json").read_text())["model_environment"]
    assert json.loads(for_models["EMAOS_BEDROCK_CREDENTIALS"])["aws_access_key_id"] == "dummy-id"
    assert for_models["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"].endswith(".eu-west-1.amazonaws.com")
    assert (home / "setup.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"EMAOS_PROVIDER": "ollama", "OLLAMA_HOST": "127.0.0.1:{port}"}, "ollama serve"),
        ({"EMAOS_PROVIDER": "openai", "OPENAI_BASE_URL": "http://127.0.0.1:{port}"}, "start it"),
        ({"EMAOS_PROVIDER": "openai"}, "set OPENAI_BASE_URL"),
        ({"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": ""}, "needs AWS credentials"),
        ({"EMAOS_PORT": "http"}, "not a port"),
    ],
)
def test_a_wrong_setting_says_what_to_do_and_starts_nothing(home, monkeypatch, settings, message):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name, value in settings.items():
            monkeypatch.setenv(name, value.format(port=closed.getsockname()[1]))
        with pytest.raises(UserError, match=message):
            stack.up(Project(None))
    assert not (home / "stack.json").exists()


@needs_root
def test_another_user_is_refused_wherever_the_owner_is_served(home, project):
    run(project, "greet")
    status, deployment = stack.status(), stack.connect()
    signed = deployment.presigned("put_object", 60, Key="uploads/default/a")
    for request in [
        [f"{status['endpoint_url']}/2015-03-31/functions"],
        [f"{status['endpoint_url']}/_emaos/checkpoint", "-X", "POST"],
        [f"{status['api_url']}/openapi.json"],
        [signed, "-T", os.devnull],
    ]:
        assert (curl(*request, user=NOBODY), curl(*request)) == (403, 200)
    sockets = [s for process in family(status["pid"]) for s in process.net_connections()]
    ports = {s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN}
    assert ports == {int(status["endpoint_url"].rpartition(":")[2])}


def test_a_home_that_others_could_use_is_closed_or_refused(home, tmp_path, monkeypatch):
    (home / "data").mkdir(parents=True)
    for folder in (home, home / "data"):
        folder.chmod(0o777)
    stack.up(Project(None))
    assert [f.stat().st_mode & 0o777 for f in (home, home / "data", cache_root())] == [0o700] * 3

    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o1777)
    for variable in ("EMAOS_HOME", "EMAOS_CACHE"):
        with monkeypatch.context() as patch, pytest.raises(UserError, match=f"set {variable}"):
            patch.setenv(variable, str(shared))
            stack.up(Project(None))
    assert shared.stat().st_mode & 0o7777 == 0o1777


@needs_root
def test_another_users_home_is_refused(home):
    (theirs := home.with_name("theirs")).mkdir()
    os.chown(theirs, NOBODY, NOBODY)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UserError, match="another user's"):
        patch.setenv("EMAOS_HOME", str(theirs))
        stack.connect()


def test_an_agent_answers_on_a_real_local_model(home, project, monkeypatch):
    monkeypatch.setenv("EMAOS_PROVIDER", "local")
    monkeypatch.setenv("EMAOS_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
    (project / "workflows" / "ask.yaml").write_text(
        "name: ask\n"
        "agents: {guide: {instructions: Answer briefly., temperature: 0}}\n"
        "steps:\n"
        "  - id: ask\n"
        "    agent: guide\n"
        "    task: Which city is the capital of France?\n"
        "    output: {type: object, required: [city], properties: {city: {enum: [Oslo, Paris]}}}\n"
    )
    answered = run(project, "ask")
    assert (answered.status, answered.error) == ("complete", None)
    assert answered.output["city"] in ("Oslo", "Paris") and answered.usage.output_tokens > 0

    server, *runners = family(json.loads((home / "stack.json").read_text())["ollama"]["pid"])
    server.kill()
    stack.down()
    assert runners and not living(runners)
