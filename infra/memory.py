"""What the two functions that hold memory's index need."""

from aws_cdk import aws_lambda as lambda_

from emaos.base.environment import Environment
from emaos.project import Project
from emaos.providers import embedder

from .permissions import READ, Permissions
from .variables import configure


def configure_memory(function: lambda_.Function, may: Permissions, project: Project) -> None:
    model, cap = embedder.chosen(project.settings, deployed=True), project.settings.daily_usd
    configure(function, Environment(embedder=model.model_dump_json(), embedder_daily_usd=cap))
    may.move_steps(function)
    may.embed(function, model.id)
    notes = ("ConditionCheckItem", "BatchWriteItem")  # It removes each once it has read it.
    may.tables(function, memory=(*READ, "PutItem", "DeleteItem"), runs=notes)
