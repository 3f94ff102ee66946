"""The sandbox on AWS: one build for each job, under a role that may do nothing.

The build gets two presigned addresses, one to read its job and one to write its outcome. So the
code that it runs cannot reach another job, whoever's it is.
"""

from typing import Any

from botocore.exceptions import ClientError

from emaos.base.environment import environment
from emaos.sandbox.job import ANSWER_BYTES, Job, Outcome, Unavailable, read_outcome, registries
from emaos.store.blobs import Blobs
from emaos.toolhost.context import ToolContext
from emaos.toolhost.declare import Suspend

BUILD_MINUTES = 20
QUEUED_MINUTES = 30
POLL_SECONDS = 10
BUILDSPEC = {
    "version": "0.2",
    "phases": {
        "install": {"runtime-versions": {"python": "3.13", "nodejs": "22"}},
        "build": {
            "commands": [
                'curl --silent --show-error --fail --retry 3 --output job.zip "$JOB_URL"',
                'python3 -I job.zip install "$PWD/packages"',
                'python3 -I job.zip run "$PWD/packages" > outcome.json',
                'curl --silent --show-error --fail --retry 3 -T outcome.json "$OUTCOME_URL"',
            ]
        },
    },
}


def run(job: Job, context: ToolContext) -> Outcome | Suspend:
    blobs = Blobs(context.deployment, context.tenant)
    outcome_key = f"{blobs.prefix}sandbox-{context.idempotency_key}"
    build_id = (context.state or {}).get("build")
    if not build_id:
        return _start(context, blobs.prefix + blobs.write(job.bundle()), outcome_key)

    [build] = context.deployment.client("codebuild").batch_get_builds(ids=[build_id])["builds"]
    if build["buildStatus"] == "IN_PROGRESS":
        return Suspend(context.state, POLL_SECONDS)
    if build["buildStatus"] != "SUCCEEDED":
        raise Unavailable(f"the build {build_id} ended as {build['buildStatus']}: {_why(build)}")
    bucket = context.deployment.resources.bucket
    answer = context.deployment.client("s3").get_object(Bucket=bucket, Key=outcome_key)
    return read_outcome(answer["Body"].read(ANSWER_BYTES), f"see the build {build_id}")


def _start(context: ToolContext, job_key: str, outcome_key: str) -> Suspend:
    deployment, project = context.deployment, environment().sandbox_project
    if not project:
        raise Unavailable("there is no sandbox: this stack has no CodeBuild project")

    seconds = 60 * (QUEUED_MINUTES + BUILD_MINUTES)
    variables = {
        "JOB_URL": deployment.presigned("get_object", seconds, Key=job_key),
        "OUTCOME_URL": deployment.presigned("put_object", seconds, Key=outcome_key),
        **registries(),
    }
    try:
        # No idempotency token: the addresses differ each time, and a second build is harmless.
        started = deployment.client("codebuild").start_build(
            projectName=project,
            environmentVariablesOverride=[{"name": k, "value": v} for k, v in variables.items()],
        )
    except ClientError as error:
        is_busy = error.response["Error"]["Code"] == "AccountLimitExceededException"
        waited = (context.state or {}).get("waited", 0)
        if is_busy and waited < 60 * QUEUED_MINUTES:  # A new account runs one build at a time.
            return Suspend({"waited": waited + 3 * POLL_SECONDS}, 3 * POLL_SECONDS)
        raise Unavailable(f"CodeBuild refused the build: {error}") from error
    return Suspend({"build": started["build"]["id"]}, POLL_SECONDS)


def _why(build: dict[str, Any]) -> str:
    contexts = (c for phase in build.get("phases", []) for c in phase.get("contexts", []))
    return "; ".join(c["message"] for c in contexts if c.get("message")) or "no reason was given"
