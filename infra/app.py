"""The CDK app that a project's `app.py` runs."""

import sys
from pathlib import Path

from aws_cdk import App

from emaos.base.errors import UserError
from emaos.project import Project

from .construct import checked_name
from .stack import EmaosStack


def synthesize(folder: Path | str) -> None:
    """`-c name=NAME` names the stack, and `-c project=FOLDER` deploys another project."""
    app = App()
    other = app.node.try_get_context("project")
    try:
        project = Project(other or folder)
        if other and not project.root:
            fix = "name a folder with workflows/*.yaml, tools.py or emaos.yaml"
            raise UserError("there is no emaos project here", fix=fix, place=other)
        EmaosStack(app, checked_name(app.node.try_get_context("name") or "emaos"), project=project)
    except UserError as error:
        sys.exit(f"error: {error}")
    app.synth()
