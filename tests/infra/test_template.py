"""The templates for AWS, read as CloudFormation and IAM would."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from emaos_infra.machines import MACHINES
from tests.support import node

from .conftest import Template, text

ACCOUNT = "AWS::Region:AWS::AccountId"
NAMES = ("StateMachineName", "FunctionName", "DashboardName", "Name", "QueueName", "RoleName")


def definition(machine):
    values = {key: text(value) for key, value in machine["DefinitionSubstitutions"].items()}
    return json.loads(re.sub(r"\$\{(\w+)\}", lambda m: values[m[1]], machine["DefinitionString"]))


def test_cdk_nag_finds_nothing_but_the_wildcards_that_the_user_granted(assembly):
    reports = json.loads((assembly / "validation-report.json").read_bytes())["pluginReports"]
    found = {
        (violation["ruleName"], part["constructPath"])
        for report in reports
        for violation in report["violations"]
        for part in violation["violatingConstructs"]
    }
    granted = ("Action::s3:GetObject*", "Action::s3:GetBucket*", "Action::s3:List*")
    granted += ("Resource::arn:<AWS::Partition>:s3:::our-prices/*",)
    tools = "emaos-strict/Agents/Functions/ToolsRole/DefaultPolicy/Resource"
    assert found == {(f"AwsSolutions-IAM5[{finding}]", tools) for finding in granted}


def test_cfn_lint_passes(plain, strict):
    # W3005: the CDK makes a function depend on its role, which the function also names.
    command = [
        Path(sys.executable).with_name("cfn-lint"),
        "-i",
        "W3005",
        "-t",
        plain.path,
        strict.path,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_each_machine_is_valid_asl(plain):
    machines = [definition(m) for m in plain.all("StepFunctions::StateMachine").values()]
    broken = {**machines[0], "StartAt": "Nowhere"}
    script = """for (const machine of JSON.parse(require("fs").readFileSync(0))) {
        const found = require("asl-validator")(machine)
        console.log(found.isValid ? "valid" : found.errorsText(" "))
    }"""
    *verdicts, refused = subprocess.check_output(
        ["node", "-e", script],
        input=json.dumps([*machines, broken]).replace("AWS::Partition", "aws"),
        env=os.environ | node.environment(),
        text=True,
    ).splitlines()
    assert verdicts == ["valid"] * len(MACHINES) and "Nowhere" in refused


def test_a_route_that_a_machine_does_not_know_fails_its_execution():
    from emaos_infra.machines import MACHINES

    states = [s for name, m in MACHINES.items() if name != "watchdog" for s in m["States"].values()]
    choices = [state for state in states if state["Type"] == "Choice"]
    assert choices and not any("Default" in choice for choice in choices)


def test_a_machine_may_make_the_calls_in_its_definition_and_no_others(plain):
    for machine in plain.all("StepFunctions::StateMachine").values():
        tasks = [s for s in definition(machine)["States"].values() if s["Type"] == "Task"]
        assert all(":states:::lambda:invoke" in task["Resource"] for task in tasks)
        calls = {("lambda:InvokeFunction", task["Arguments"]["FunctionName"]) for task in tasks}
        rights = {(action, where) for action, where, _ in plain.rights(machine["RoleArn"])}
        assert {right for right in rights if not right[0].startswith("xray:")} == calls
        assert {function for _, function in calls} <= plain.all("Lambda::Function").keys()


def test_the_watchdog_hears_of_every_machine(plain):
    pattern = plain.all("Events::Rule")[plain.one("Events::Rule", "ToWatchdog")]["EventPattern"]
    names = [m["StateMachineName"] for m in plain.all("StepFunctions::StateMachine").values()]
    arns = {f"arn:AWS::Partition:states:{ACCOUNT}:stateMachine:{name}" for name in names}
    assert set(map(text, pattern["detail"]["stateMachineArn"])) == arns


def test_each_function_has_a_role_of_its_own_with_no_managed_policy(strict):
    roles = [text(function["Role"]) for function in strict.functions.values()]
    assert len(set(roles)) == len(roles)
    assert not any("ManagedPolicyArns" in role for role in strict.all("IAM::Role").values())


def test_who_may_do_what(strict):
    budget, audit = (strict.one("DynamoDB::Table", name) for name in ("Budget", "Audit"))
    bedrock = "arn:AWS::Partition:bedrock"
    agents = {"planner", "executor", "critic"}
    for arn in (
        f"{bedrock}:{ACCOUNT}:inference-profile/global.anthropic.claude-haiku-5-5",
        f"{bedrock}:::foundation-model/anthropic.claude-haiku-5-5",
        f"{bedrock}:AWS::Region::foundation-model/anthropic.claude-haiku-5-5",
        f"{bedrock}:{ACCOUNT}:project/default",
        f"{bedrock}:{ACCOUNT}:inference-profile/eu.mistral.large",
        f"{bedrock}:eu-west-3::foundation-model/mistral.large",
    ):
        assert strict.who_may("bedrock:InvokeModel", arn) - {"memory", "memory_api"} == agents
    assert not strict.who_may("bedrock:InvokeModel", f"{bedrock}:::foundation-model/no.price")
    assert (
        strict.who_may("bedrock:ApplyGuardrail", f"{bedrock}:{ACCOUNT}:guardrail/gr123") == agents
    )
    base = f"{bedrock}:{ACCOUNT}:knowledge-base"
    assert strict.who_may("bedrock:Retrieve", f"{base}/KB123") == {"tools"}
    assert not strict.who_may("bedrock:Retrieve", f"{base}/OTHER")
    assert strict.who_may("kms:Sign", strict.one("KMS::Key", "SigningKey")) == {"sealer"}
    assert not strict.who_may("dynamodb:UpdateItem", audit)
    assert not strict.who_may("dynamodb:DeleteItem", audit)
    assert strict.who_may("dynamodb:BatchWriteItem", audit) == {"janitor"}
    assert strict.who_may("dynamodb:BatchWriteItem", budget) == {"janitor"}
    secret = f"arn:AWS::Partition:secretsmanager:{ACCOUNT}:secret:emaos-strict"
    read = "secretsmanager:GetSecretValue"
    assert strict.who_may(read, f"{secret}/otlp-AbCdEf") == {"tools", "exporter"}
    assert strict.who_may(read, f"{secret}/bank-AbCdEf") == {"tools"}
    assert strict.who_may("s3:GetObject", "arn:AWS::Partition:s3:::our-prices/list") == {"tools"}


def test_tools_may_write_unconditionally_only_where_the_sandbox_answers(plain):
    rights, bucket = plain.rights(plain.functions["tools"]["Role"]), plain.one("S3::Bucket")
    free = [where for action, where, when in rights if action == "s3:PutObject" and not when]
    assert free == [f"{bucket}/data/*/sandbox-*"]


def test_two_deployments_share_no_name_and_cannot_start_each_others_machines(plain, strict):
    def names(template):
        return {
            (resource["Type"], text(resource["Properties"][key]))
            for resource in template.resources.values()
            for key in NAMES
            if key in resource.get("Properties", {})
            and not resource["Type"].startswith(("AWS::Cognito", "AWS::Lambda::Permission"))
        }

    assert names(plain) and not names(plain) & names(strict)
    machines = f"arn:AWS::Partition:states:{ACCOUNT}:stateMachine"
    assert plain.who_may("states:StartExecution", f"{machines}:emaos-step") >= {"dispatcher"}
    assert not plain.who_may("states:StartExecution", f"{machines}:emaos-strict-step")


def test_data_is_private_recoverable_and_kept(plain):
    tables, buckets = plain.all("DynamoDB::Table"), plain.all("S3::Bucket")
    for name in (*tables, *buckets, plain.one("KMS::Key", "SigningKey")):
        assert plain.resources[name]["DeletionPolicy"] == "Retain"
    for table in tables.values():
        assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    for bucket in buckets.values():
        assert bucket["VersioningConfiguration"] == {"Status": "Enabled"}
        assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
        assert "BucketEncryption" in bucket


def test_the_vpc_and_the_boundary_cover_everything(strict):
    for function in strict.functions.values():
        assert function["VpcConfig"]["SubnetIds"]
    assert strict.who_may("ec2:CreateNetworkInterface", "*") == strict.functions.keys()
    for role in strict.all("IAM::Role").values():
        assert text(role["PermissionsBoundary"]).endswith(":policy/limits")


def test_the_customers_key_covers_all_data_and_everyone_who_needs_it_may_use_it(strict, assembly):
    key = text(strict.all("SNS::Topic").popitem()[1]["KmsMasterKeyId"])
    for kind in ("DynamoDB::Table", "S3::Bucket", "Logs::LogGroup", "SQS::Queue"):
        for properties in strict.all(kind).values():
            assert key in json.dumps(properties) and "SqsManagedSseEnabled" not in properties
    assert strict.who_may("kms:GenerateDataKey", key) == strict.functions.keys()
    [made] = Template(assembly / "shared.template.json").all("KMS::Key").values()
    admitted = {text(s["Principal"].get("Service")) for s in made["KeyPolicy"]["Statement"]}
    assert {f"{s}.amazonaws.com" for s in ("logs.AWS::Region", "events", "cloudwatch")} < admitted


def test_no_event_is_dropped_without_an_alarm(strict):
    functions, alarms = strict.all("Lambda::Function"), strict.all("CloudWatch::Alarm").values()
    watched = {text(d["Value"]) for alarm in alarms for d in alarm.get("Dimensions", [])}
    for rule in strict.all("Events::Rule").values():
        for target in rule["Targets"]:
            assert text(target["DeadLetterConfig"]["Arn"]) in watched
            if function := functions.get(text(target["Arn"])):
                queue = text(function["DeadLetterConfig"]["TargetArn"])
                assert queue in watched
                assert ("sqs:SendMessage", queue, None) in strict.rights(function["Role"])
    assert functions.keys() < watched
    assert {text(alarm["AlarmActions"][0]) for alarm in alarms} == {strict.one("SNS::Topic")}
    [policy] = strict.all("SNS::TopicPolicy").values()
    publishers = [s["Principal"] for s in policy["PolicyDocument"]["Statement"]]
    assert {"Service": "cloudwatch.amazonaws.com"} in publishers


def test_lambda_does_not_take_a_long_chain_of_steps_for_a_loop(plain):
    assert {function["RecursiveLoop"] for function in plain.functions.values()} == {"Allow"}


def test_outputs_say_where_things_are_and_keep_clear_of_a_users_own(plain, strict):
    assert {"ApiUrl", "BucketName", "Next", "Resources"} < plain.body["Outputs"].keys()
    assert strict.body["Outputs"].keys() == {f"Emaos{key}" for key in plain.body["Outputs"]}
    assert "--stack emaos-strict" in text(strict.body["Outputs"]["EmaosNext"]["Value"])


def test_what_holds_data_keeps_the_logical_id_that_it_was_released_with(plain):
    """CloudFormation would replace a resource whose id changed with an empty one."""
    kinds = ("DynamoDB::Table", "S3::Bucket", "KMS::Key", "Cognito::UserPool")
    assert {name for kind in kinds for name in plain.all(kind)} == {
        "EmaosIdentityTokenKey4890BA73",
        "EmaosIdentityUsersB637E101",
        "EmaosStorageAudit8808B15B",
        "EmaosStorageBucketB5AC66F3",
        "EmaosStorageBudgetA04E9F3F",
        "EmaosStorageCalls5E9A4363",
        "EmaosStorageDelegationB6E6DC57",
        "EmaosStorageMemoryD8BD4752",
        "EmaosStorageRuns2A6BEB39",
        "EmaosStorageSigningKey16031887",
    }
