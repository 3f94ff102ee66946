"""The CDK app's template: synthesized once for each version of emaos, and deployed as on AWS."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import ClientError

from emaos.base.errors import UserError
from emaos_infra.bundling import package_files
from emaos_infra.cache import cache_root, cached, digest

from . import programs
from .progress import working

STACK = "emaos"
ASSET_BUCKET = "emaos-local-assets"


def synthesized() -> Path:
    """A folder with `assets/`, the template among them."""

    def synthesize(folder: Path) -> None:
        path = f"{programs.node_bin()}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        environment = {name: value for name, value in os.environ.items() if "EMAOS_" not in name}
        with working("Synthesizing the stack"):
            done = subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.synth", folder],
                env={**environment, "PATH": path, "CDK_DISABLE_CLI_TELEMETRY": "true"},
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise UserError(f"cannot synthesize the stack:\n{done.stderr.strip()}")

    sources = package_files("emaos", "emaos_functions", "emaos_infra", "emaos_local")
    return cached(cache_root() / "templates" / digest(sources), synthesize)


def deploy(template: Path, session: boto3.Session, url: str) -> dict[str, str]:
    """Creates or updates the stack, and returns its outputs."""
    s3 = session.client("s3", endpoint_url=url)
    s3.create_bucket(Bucket=ASSET_BUCKET)
    for asset in (template / "assets").iterdir():
        s3.put_object(Bucket=ASSET_BUCKET, Key=asset.name, Body=asset.read_bytes())

    cloudformation: Any = session.client("cloudformation", endpoint_url=url)
    stack = _settled(cloudformation)
    if stack and stack["StackStatus"] == "ROLLBACK_COMPLETE":  # never created, so it holds no data
        cloudformation.delete_stack(StackName=STACK)
        stack = _settled(cloudformation)
    try:
        (cloudformation.update_stack if stack else cloudformation.create_stack)(
            StackName=STACK,
            TemplateURL=f"{url}/{ASSET_BUCKET}/template.json",
            Capabilities=["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
    except ClientError as error:
        if "No updates" not in str(error):
            raise UserError(f"the emulator refused the stack: {error}") from error
    stack = _settled(cloudformation)
    if stack["StackStatus"] not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        events = cloudformation.describe_stack_events(StackName=STACK)["StackEvents"]
        causes = [
            f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}"
            for event in events
            if event["ResourceStatus"].endswith("FAILED")
        ]
        raise UserError(f"cannot deploy the stack: {'; '.join(causes[:3]) or stack['StackStatus']}")
    return {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}


def _settled(cloudformation: Any) -> Any:
    """The stack, once nothing is in progress, or None if there is none."""
    while True:
        stacks = cloudformation.describe_stacks()["Stacks"]
        stack = next((stack for stack in stacks if stack["StackName"] == STACK), None)
        if not stack or stack["StackStatus"] == "DELETE_COMPLETE":
            return None
        if not stack["StackStatus"].endswith("IN_PROGRESS"):
            return stack
        time.sleep(0.05)
