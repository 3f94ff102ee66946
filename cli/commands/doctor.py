"""Checking an AWS account, before or after deploying to it."""

from typing import Annotated

import typer

from emaos.base.errors import UserError

from ..options import target
from ..text import printable

app = typer.Typer()


@app.command()
def doctor(
    stack: Annotated[str | None, typer.Option(help="A deployment to check as well.")] = None,
) -> None:
    """Check your AWS account's model access and quotas, and say what to fix.

    Calls each model once, for a few tokens. An account's first call to a model subscribes to it.
    Exits 1 if there is a problem.
    """
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    from emaos.base.deployment import find_deployment
    from emaos.base.environment import environment
    from emaos.project import Project

    from ..checkup import Checkup, Finding

    stack = stack or target.get("stack") or environment().stack
    profile, region, project = target.get("profile"), target.get("region"), Project()
    try:
        session = boto3.Session(profile_name=profile, region_name=region)
        if not session.region_name:
            raise UserError("no AWS Region is set", fix="add --region, or set AWS_DEFAULT_REGION")
        caller = session.client("sts").get_caller_identity()["Arn"]
    except (BotoCoreError, ClientError) as problem:
        raise UserError(str(problem), fix="sign in to AWS, or name a --profile") from problem

    verdicts = set()

    def say(finding: Finding) -> None:
        verdicts.add(finding.verdict)
        fix = f"\n{'':<9}fix: {finding.fix}" if finding.fix else ""
        print(printable(f"{finding.verdict:<9}{finding.text}{fix}"), flush=True)

    say(Finding("ok", f"signed in as {caller}, in {session.region_name}"))
    if stack:
        drift = project.drift_from(find_deployment(stack, profile, region))
        say(Finding("warning", *drift) if drift else Finding("ok", f"stack '{stack}' is deployed"))
    settings = project.settings.model_copy(update={"provider": "bedrock"})
    for finding in Checkup(session, settings).findings(is_deployed=bool(stack)):
        say(finding)
    raise typer.Exit(1 if "problem" in verdicts else 0)
