"""Confinement is tested against files and listeners that the tests make."""

import io
import json
import socket
import subprocess
import sys
import tarfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.stub import ANY, Stubber

from emaos import Suspend, sandbox
from emaos.base.deployment import Deployment
from emaos.sandbox import Job, Unavailable

from .files import write


def test_code_sees_its_copy_and_none_of_the_users_files_variables_or_servers(
    bubblewrap, tmp_path, monkeypatch
):
    (secret := tmp_path / "secret").write_text("made for this test")
    monkeypatch.setenv("MADE_UP_TOKEN", "made for this test")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program = f"""
import os, socket
print(open("data").read(), os.path.exists({str(secret)!r}), "MADE_UP_TOKEN" in os.environ)
print(socket.socket().connect_ex({listener.getsockname()}) == 0, os.access("/packages", os.W_OK))
raise SystemExit(3)
"""
        files = {"app/look.py": program.encode(), "app/data": b"copy"}
        outcome = sandbox.run(Job("python look.py", files, "app"), None)
    assert outcome.output.split() == ["copy", "False", "False", "False", "False"]
    assert outcome.exit_code == 3
    unconfined = subprocess.check_output(
        [sys.executable, "-c", f"import os; print(os.path.exists({str(secret)!r}))"], text=True
    )
    assert unconfined == "True\n"


def test_a_command_is_stopped_in_time_and_its_output_is_bounded(bubblewrap):
    outcome = sandbox.run(Job("seq 100000; sleep 600 & sleep 600", seconds=1), None)
    assert outcome.timed_out and outcome.exit_code is None
    assert outcome.output.endswith("100000\n") and len(outcome.output) <= 4000


def archive(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def test_packages_are_installed_without_running_their_code(
    bubblewrap, serve, tmp_path, monkeypatch
):
    url = serve(partial(SimpleHTTPRequestHandler, directory=tmp_path))
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as contents:
        contents.writestr("good.py", "NAME = 'good'")
        contents.writestr(
            "good-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: good\nVersion: 1"
        )
        contents.writestr("good-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        contents.writestr("good-1.dist-info/RECORD", "")
    source = archive({"source-1/setup.py": "open('/packages/ran', 'w')"})
    pad = {"name": "pad", "version": "1.0.0", "scripts": {"install": "touch /packages/ran"}}
    listed = {**pad, "dist": {"tarball": f"{url}/pad.tgz"}}
    files = {
        "pypi/good/good-1-py3-none-any.whl": wheel.getvalue(),
        "pypi/source/source-1.tar.gz": source,
        "npm/pad": json.dumps({"name": "pad", "versions": {"1.0.0": listed}}),
        "pad.tgz": archive({"package/package.json": json.dumps(pad)}),
    }
    write(tmp_path, files)
    monkeypatch.setenv("EMAOS_SANDBOX_PYPI", f"{url}/pypi")
    monkeypatch.setenv("EMAOS_SANDBOX_NPM", f"{url}/npm")
    has_npm = not subprocess.run(["sh", "-c", "command -v npm"], env={}).returncode
    job = Job(
        "python -c 'import good; print(good.NAME)'; ls node_modules /packages",
        pypi=["good==1", "source==1"],
        npm={"pad": "^1.0.0"} if has_npm else {},
    )
    outcome = sandbox.run(job, None)
    seen = outcome.output.split()
    assert "good" in seen and "ran" not in seen and ("pad" in seen) == has_npm, outcome
    assert outcome.not_installed == ["source==1"]


def test_a_package_that_names_a_place_or_an_option_never_reaches_an_installer():
    pypi = [
        "a @ http://127.0.0.1/a.whl",
        "--index-url=x",
        "./a",
        "a.tar.gz",
        "a[b]>=1; os_name=='x'",
    ]
    npm = {
        "b": "git+http://127.0.0.1/b",
        "c": "ann/c",
        "d": "file:..",
        "e": "..",
        "@x/f": "^1 || 2",
    }
    bundle = zipfile.ZipFile(io.BytesIO(Job("true", pypi=pypi, npm=npm).bundle()))
    order = json.loads(bundle.read("order.json"))
    assert (order["pypi"], list(order["npm"]), len(order["refused"])) == (pypi[-1:], ["@x/f"], 8)


@pytest.mark.parametrize("setting", ["", "none", "bublewrap", "bubblewrap"])
def test_without_a_sandbox_nothing_is_run(setting, monkeypatch, tmp_path):
    monkeypatch.setenv("EMAOS_SANDBOX", setting)
    monkeypatch.setenv("EMAOS_BUBBLEWRAP", str(tmp_path / "absent"))
    with pytest.raises(Unavailable, match="there is no sandbox"):
        sandbox.run(Job(f"touch {tmp_path}/ran"), None)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setenv("EMAOS_SANDBOX", "codebuild")
    monkeypatch.setenv("EMAOS_SANDBOX_PROJECT", "project")
    session = boto3.Session("test", "test", region_name="us-east-1")
    deployment = Deployment(session, "http://localhost:1", SimpleNamespace(bucket="bucket"))

    def run(state):
        context = {"tenant": "acme", "idempotency_key": "key", "deployment": deployment}
        return sandbox.run(Job("true"), SimpleNamespace(**context, state=state))

    builds = deployment.client("codebuild")
    with Stubber(builds) as codebuild, Stubber(deployment.client("s3")) as s3:
        yield SimpleNamespace(run=run, codebuild=codebuild, s3=s3, events=builds.meta.events)
        codebuild.assert_no_pending_responses()
        s3.assert_no_pending_responses()


def ended(aws, status, **fields):
    answer = {"builds": [{"buildStatus": status, **fields}]}
    aws.codebuild.add_response("batch_get_builds", answer, {"ids": ["project:1"]})


def test_codebuild_is_awaited_by_suspending_and_gets_two_addresses_alone(aws):
    sent = {}
    aws.events.register(
        "provide-client-params.*.StartBuild", lambda params, **_: sent.update(params)
    )
    for _ in range(2):
        aws.s3.add_response("put_object", {}, {"Bucket": "bucket", "Key": ANY, "Body": ANY})
    aws.codebuild.add_client_error("start_build", "AccountLimitExceededException")
    aws.codebuild.add_response("start_build", {"build": {"id": "project:1"}})
    ended(aws, "IN_PROGRESS")
    ended(aws, "SUCCEEDED")
    body = {"Body": io.BytesIO(b'{"exit_code": 0, "output": "ok"}')}
    aws.s3.add_response("get_object", body, {"Bucket": "bucket", "Key": "data/acme/sandbox-key"})

    state = None
    for _ in range(3):
        suspended = aws.run(state)
        assert isinstance(suspended, Suspend)
        state = suspended.state
    assert aws.run(state).output == "ok"
    urls = {v["name"]: urlsplit(v["value"]) for v in sent["environmentVariablesOverride"]}
    assert list(urls) == ["JOB_URL", "OUTCOME_URL"]
    assert all(u.path.startswith("/data/acme/") and "X-Amz-Sig" in u.query for u in urls.values())


def test_a_build_that_fails_gives_its_reason(aws):
    ended(aws, "FAULT", phases=[{"contexts": [{"message": "no such image"}]}])
    with pytest.raises(Unavailable, match="FAULT: no such image"):
        aws.run({"build": "project:1"})


def test_the_buildspecs_commands_fetch_run_and_deliver_a_job(serve, tmp_path):
    from emaos.sandbox.codebuild import BUILDSPEC

    class Bucket(SimpleHTTPRequestHandler):
        def do_PUT(self):
            (tmp_path / "put").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    write(tmp_path, {"job": Job("cat data; env; exit 2", {"data": b"hello"}).bundle()})
    url = serve(partial(Bucket, directory=tmp_path))
    variables = {"JOB_URL": f"{url}/job", "OUTCOME_URL": f"{url}/outcome", "TMPDIR": str(tmp_path)}
    variables["PATH"] = f"{sys.prefix}/bin:/usr/bin:/bin"
    for command in BUILDSPEC["phases"]["build"]["commands"]:
        subprocess.run(command, shell=True, cwd=tmp_path, env=variables, check=True)
    outcome = sandbox.Outcome.model_validate_json((tmp_path / "put").read_bytes())
    assert outcome.exit_code == 2 and outcome.output.startswith("hello")
    assert "_URL" not in outcome.output


def test_the_builds_role_may_do_nothing():
    import aws_cdk as cdk
    from aws_cdk import aws_lambda as lambda_
    from aws_cdk.assertions import Template

    from emaos_infra.sandbox import add_sandbox
    from emaos_infra.target import AWS

    stack, code = cdk.Stack(), lambda_.Code.from_inline("pass")
    runtime = lambda_.Runtime.PYTHON_3_13
    add_sandbox(stack, lambda_.Function(stack, "F", code=code, handler="h", runtime=runtime), AWS)
    template = Template.from_stack(stack)
    [project] = template.find_resources("AWS::CodeBuild::Project").values()
    role = project["Properties"]["ServiceRole"]["Fn::GetAtt"][0]
    properties = template.find_resources("AWS::IAM::Role")[role]["Properties"]
    assert list(properties) == ["AssumeRolePolicyDocument"]
    assert role not in json.dumps(template.find_resources("AWS::IAM::Policy"))
