"""What a deployment declares for the API."""

import json
import shutil

import pytest

from emaos.base.errors import UserError
from emaos.project import Project
from emaos.service.deployed import FILE, Deployed
from emaos_infra.workflows import build_workflows
from tests.http.conftest import PROJECT


def test_a_broken_workflow_stops_a_deployment_and_the_rest_compile_for_bedrock(tmp_path):
    folder = shutil.copytree(PROJECT, tmp_path / "project")
    with pytest.raises(UserError, match=r"broken\.yaml:2"):
        build_workflows(Project(folder))
    (folder / "workflows" / "broken.yaml").unlink()
    layer = build_workflows(Project(folder))
    deployed = Deployed.model_validate_json((layer / "python" / FILE).read_bytes())
    assert deployed.definition("invoice").models["fast"].provider == "bedrock"
    assert (deployed.budget_ceiling.usd, deployed.inbox_concurrency) == (8, 3)


def test_the_api_is_throttled_and_only_the_issuer_signs_tokens(app):
    template = app.service.deployment.client("cloudformation").get_template(StackName="emaos")
    resources = template["TemplateBody"]["Resources"]

    def declared(kind):
        return {name: r["Properties"] for name, r in resources.items() if r["Type"] == kind}

    [stage] = declared("AWS::ApiGateway::Stage").values()
    assert [setting["ThrottlingRateLimit"] for setting in stage["MethodSettings"]] == [100]
    [signer] = [
        name
        for name, policy in declared("AWS::IAM::Policy").items()
        for statement in map(json.dumps, policy["PolicyDocument"]["Statement"])
        if "kms:Sign" in statement and "TokenKey" in statement
    ]
    assert "Issuer" in signer
