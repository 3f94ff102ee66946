"""The account's checks, against replies in the shapes of botocore's service models."""

from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber

from emaos import Client, UserError
from emaos.base.deployment import Deployment
from emaos.project import Project
from emaos.spec.settings import Settings
from emaos_cli.checkup import BUILDS, Checkup

HAIKU = "global.anthropic.claude-haiku-5-5"
TOKENS = "model inference tokens per minute for Anthropic Claude"
REPLY = {
    "output": {"message": {"role": "assistant", "content": [{"text": "OK"}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
    "metrics": {"latencyMs": 1},
}


def findings(*, refusal=None, quotas=None, concurrency=1000, bootstrapped=True, builds=1):
    """Of an account that is in order but for what is given. `quotas=False` denies reading them."""
    stubs = {
        service: Stubber(boto3.client(service, endpoint_url="http://127.0.0.1:9"))
        for service in ("ssm", "bedrock-runtime", "service-quotas", "lambda")
    }
    if bootstrapped:
        stubs["ssm"].add_response("get_parameter", {})
    else:
        stubs["ssm"].add_client_error("get_parameter", "ParameterNotFound")
    if refusal:
        stubs["bedrock-runtime"].add_client_error("converse", *refusal)
    else:
        stubs["bedrock-runtime"].add_response("converse", REPLY)
    stubs["bedrock-runtime"].add_response("invoke_model", {"body": b"", "contentType": "x"})
    for listed in (quotas or {f"Global cross-region {TOKENS} Haiku 5.5": 1e6}, {BUILDS: builds}):
        if quotas is False:
            stubs["service-quotas"].add_client_error("list_service_quotas", "AccessDeniedException")
        else:
            rows = [{"QuotaName": name, "Value": value} for name, value in listed.items()]
            stubs["service-quotas"].add_response("list_service_quotas", {"Quotas": rows})
    limits = {"AccountLimit": {"UnreservedConcurrentExecutions": concurrency}}
    stubs["lambda"].add_response("get_account_settings", limits)
    for stub in stubs.values():
        stub.activate()
    session = SimpleNamespace(
        region_name="eu-west-1", client=lambda name, config: stubs[name].client
    )
    found = Checkup(session, Settings(provider="bedrock", model=HAIKU)).findings(is_deployed=False)
    return [finding for finding in found if finding.verdict != "ok"]


def test_an_account_in_order_has_nothing_to_fix():
    assert findings() == []


@pytest.mark.parametrize(
    ("code", "message", "fix"),
    [
        ("ResourceNotFoundException", "Model use case details have not been submitted", "form"),
        ("AccessDeniedException", "not authorized to perform AWS Marketplace actions", "Subscribe"),
        ("AccessDeniedException", "explicit deny in a service control policy", "every Region"),
        ("ValidationException", "this model needs data retention mode aws_review", "keep prompts"),
        ("ThrottlingException", "Too many tokens per day", "Service Quotas"),
        ("ValidationException", "The provided model identifier is invalid", "this Region"),
    ],
)
def test_a_refused_model_is_a_problem_with_its_own_fix(code, message, fix):
    [found] = findings(refusal=(code, message))
    assert found.verdict == "problem" and HAIKU in found.text and message in found.text
    assert fix in found.fix


def test_only_the_quotas_of_the_projects_models_count():
    quotas = {
        f"Global cross-region {TOKENS} Haiku 5.5 V1": 0,
        f"Cross-region {TOKENS} Haiku 5.5": 0,
        f"Global cross-region {TOKENS} Haiku 4.5": 0,
    }
    [found] = findings(quotas=quotas)
    assert (found.verdict, found.text) == ("problem", f"{next(iter(quotas))}: 0")


def test_a_new_account_hears_of_everything_at_once():
    found = findings(bootstrapped=False, concurrency=10, builds=0)
    assert [finding.verdict for finding in found] == ["problem", "warning", "warning"]
    assert "bootstrap" in found[0].fix and "Lambda" in found[1].fix and "CodeBuild" in found[2].fix


def test_what_cannot_be_read_is_not_called_fine():
    assert [finding.text[:12] for finding in findings(quotas=False)] == ["cannot check"] * 2


@pytest.mark.parametrize(
    "arguments",
    [
        "--stack x --profile nobody list",
        "list --stack x --profile nobody",
        "--profile nobody show id --stack x --region eu-west-1",
        "--stack x memory search text --profile nobody",
        "doctor --profile nobody",
    ],
)
def test_the_aws_options_work_on_either_side_of_the_command(app, arguments):
    done = app.cli(*arguments.split())
    assert done.returncode == 2 and "profile (nobody) could not be found" in done.stderr


def test_a_region_without_a_stack_is_not_taken_for_the_local_stack(app):
    done = app.cli("list", "--region", "eu-west-1")
    assert done.returncode == 2 and "add --stack" in done.stderr


def test_a_difference_in_either_kind_of_tool_is_named(tmp_path):
    (tmp_path / "tools.py").touch()
    project, elsewhere = Project(tmp_path), Project(None)

    def drift(seen_from, own=project.digest, builtin=project.builtin_digest):
        deployed = Deployment(None, None, SimpleNamespace(name="prod"), f"{own}-{builtin}")
        return seen_from.drift_from(deployed)

    assert drift(project) is drift(elsewhere) is None
    assert str(tmp_path) in drift(project, own="older")[0]
    assert "built-in" in drift(elsewhere, builtin="older")[0]


def test_a_deployments_own_workflow_is_to_be_run_from_its_project(tmp_path):
    with pytest.raises(UserError, match="run this in its project"):
        Client(stack="prod", project=tmp_path).start("hello")
